// Escapes control characters, so that a file's name or content cannot send commands to a terminal.
const escapeCharacter = (character: string): string => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`;

export const escapeControls = (text: string): string => text.replace(/\p{Cc}/gu, escapeCharacter);

/** Keeps newlines and tabs. */
export const escapeControlsInLines = (text: string): string => text.replace(/[^\P{Cc}\n\t]/gu, escapeCharacter);
