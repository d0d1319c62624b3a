// SPDX-License-Identifier: GPL-2.0
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "session/fs.h"
#include "session/program.h"

int program_output(const char *const *argv, const char *const *env, char **text,
		   struct pb_error *err)
{
	__autoclose int output = memfd_create("output", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	int status = 0, code;
	pid_t pid = 0;

	*text = NULL;
	if (output < 0)
		return pb_fail_errno(err, "cannot make a file in memory");
	posix_spawn_file_actions_init(&actions);
	code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ?:
	       posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO) ?:
	       posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ?:
	       posix_spawn(&pid, argv[0], &actions, NULL, (char *const *)argv, (char *const *)env);
	posix_spawn_file_actions_destroy(&actions);
	if (code)
		return pb_fail(err, code, "cannot run %s: %s", argv[0], strerror(code));
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) > 0 && !lseek(output, 0, SEEK_SET))
		*text = read_all(output, PROGRAM_OUTPUT_MAX, NULL);
	if (!*text)
		return pb_fail_errno(err, "cannot read what %s says", argv[0]);
	if (status)
		return pb_fail(err, ENOEXEC, "%s failed: %.*s", argv[0], (int)strcspn(*text, "\n"),
			       *text);
	return 0;
}
