// SPDX-License-Identifier: GPL-2.0
/* The request "changes".  A child reads the upper layers, as "pbox diff" does on a host. */
#include "changes/upper.h"
#include "guest/guest.h"
#include "session/alloc.h"
#include "session/container.h"
#include "session/fs.h"
#include "session/layers.h"

#define OUT_FD	3

static int send_changes(const struct session *session, int fd)
{
	const struct container *box = session->box;
	struct pb_error err;
	FILE *out;
	int stage;

	/* It must not keep the commands' streams open. */
	if (dup2(fd, OUT_FD) < 0 || close_range(OUT_FD + 1, ~0U, 0))
		return -1;
	out = must(fdopen(OUT_FD, "w"));
	stage = layers_enter(session->record.path, &err);
	if (stage >= 0)
		return upper_send(&box->layout, session->record.path, stage, out, &err);
	upper_send_failure(out, &err);
	return stage;
}

int guest_files_changes(struct guest *guest, const json_t *fields, json_t *reply,
			struct pb_error *err)
{
	int ends[2] = { -1, -1 }, ret = 0;
	pid_t pid = pipe2(ends, O_CLOEXEC) ?: fork();

	if (!pid)
		_exit(send_changes(guest->session, ends[1]) ? EXIT_FAILURE : EXIT_SUCCESS);
	if (pid < 0)
		ret = pb_fail_errno(err, "cannot start a process to send the changes");
	close_fd(&ends[1]);
	link_attach(guest->link, guest_stream(fields, "stream"), ends[0], LINK_READS);
	return ret;
}
