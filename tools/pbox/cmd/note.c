// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <signal.h>

#include "cmd/cmd.h"
#include "control/remote.h"
#include "evidence/io.h"
#include "session/alloc.h"
#include "session/fs.h"

#define READ_SIZE	(32 << 10)

/* Closes *@pipe at the input's end, and when the Supervisor has: its answer then says why. */
static int pass_input(int *pipe, struct pb_error *err)
{
	char buffer[READ_SIZE];
	ssize_t got = read(STDIN_FILENO, buffer, sizeof(buffer));

	if (got < 0)
		return errno == EAGAIN ? 0 : pb_fail_errno(err, "cannot read standard input");
	if (!got || io_write(*pipe, buffer, got))
		close_fd(pipe);
	return 0;
}

static int feed(struct remote *remote, int *pipe, bool json, json_t **reply, struct pb_error *err)
{
	for (;;) {
		struct pollfd ready[] = {
			{ remote->fd, POLLIN, 0 }, { *pipe < 0 ? -1 : STDIN_FILENO, POLLIN, 0 },
		};
		__autojson json_t *object = NULL;
		int ret;

		if (poll(ready, ARRAY_SIZE(ready), -1) < 0 && errno != EINTR)
			return pb_fail_errno(err, "cannot wait for input");
		if (ready[1].revents && pass_input(pipe, err))
			return -err->code;
		if (!ready[0].revents)
			continue;
		ret = remote_receive(remote, &object, err);
		if (ret != REMOTE_MESSAGE) {
			*reply = json_incref(object);
			return ret;
		}
		if (protocol_failure(object, err))
			pb_error_print("pbox", err, json);
	}
}

static int note_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(remote_close) struct remote remote = REMOTE_INIT;
	int ret = remote_open(args->operands[0], &remote, err), ends[2];
	__autojson json_t *reply = NULL;

	if (ret)
		return ret;
	if (pipe2(ends, O_CLOEXEC))
		return pb_fail_errno(err, "cannot make a pipe");
	signal(SIGPIPE, SIG_IGN);
	ret = remote_request(&remote, "note", json_object(), ends, 1, err);
	close_fd(&ends[0]);
	ret = ret ?: feed(&remote, &ends[1], args->json, &reply, err);
	close_fd(&ends[1]);
	if (!ret && args->json)
		ret = cmd_put_json(json_incref(reply), err);
	return ret ?: json_integer_value(json_object_get(reply, "refused")) > 0;
}

const struct command cmd_note = {
	.name = "note",
	.synopsis = "[OPTION]... NAME",
	.summary = "Record the events of a Harness that runs outside",
	.details = "Each line of standard input is a JSON object.  Its \"type\" is input, tool_call,\n"
		   "tool_result, reasoning, output, seed, tokens, forward_passes, task_begin,\n"
		   "task_end, score or info, and it may name its \"task\".  Exit 0 says that all are\n"
		   "on the disk.  A bad line is named, the others are recorded, and it exits 1.\n",
	.example = "pbox note work < events.jsonl",
	.min_operands = 1,
	.max_operands = 1,
	.run = note_main,
};
