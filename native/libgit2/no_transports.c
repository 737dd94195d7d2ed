// libgit2 refers to these, which are defined by the transports that are not compiled.
#include <git2/errors.h>
#include <git2/sys/transport.h>
#include <stdbool.h>

bool git_smart__ofs_delta_enabled = true;
bool git_http__expect_continue = false;

// Nothing calls these, but not every linker drops the table that names them.
int git_transport_local(git_transport** out, git_remote* owner, void* payload) { return GIT_ERROR; }
int git_transport_smart(git_transport** out, git_remote* owner, void* payload) { return GIT_ERROR; }
int git_smart_subtransport_git(git_smart_subtransport** out, git_transport* owner, void* payload) { return GIT_ERROR; }
int git_smart_subtransport_http(git_smart_subtransport** out, git_transport* owner, void* payload) { return GIT_ERROR; }
