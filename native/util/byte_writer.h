#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace taskdiff {

// Appends the low 32 bits of each number, big-endian.
template <typename... Numbers>
void appendUint32s(std::string& out, Numbers... numbers) {
  std::array<char, 4 * sizeof...(numbers)> bytes{};
  char* next = bytes.data();
  for (const uint32_t word : {static_cast<uint32_t>(numbers)...}) {
    for (const int shift : {24, 16, 8, 0}) *next++ = static_cast<char>(word >> shift);
  }
  out.append(bytes.data(), bytes.size());
}

inline void appendUint16(std::string& out, uint16_t number) {
  out += static_cast<char>(number >> 8);
  out += static_cast<char>(number);
}

}  // namespace taskdiff
