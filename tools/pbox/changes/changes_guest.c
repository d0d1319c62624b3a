// SPDX-License-Identifier: GPL-2.0
/* Where a Tier 3 session's upper layers are: in its guest, or else handed over, or else lost. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "changes/changes.h"
#include "control/remote.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/layers.h"

/* Each reader has a copy of its own, which is whole and which no other replaces. */
static int fetch(struct changes *changes, struct pb_error *err)
{
	struct upper_fetch *fetched = &changes->fetched;
	__autoclose int ours = -1, theirs = -1;
	__autojson json_t *reply = NULL;
	int pair[2], status, ret;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return pb_fail_errno(err, "cannot make a socket");
	ours = pair[0];
	theirs = pair[1];
	ret = remote_call(changes->record.id, "changes", json_object(), &theirs, 1, &reply, err);
	close_fd(&theirs);
	if (ret == -ESHUTDOWN || ret == -EOWNERDEAD ||
	    json_is_true(json_object_get(reply, "stopping")))
		return 0;
	ret = ret ?: upper_fetch_start(fetched, &changes->layout, changes->record.path, ours,
				       json_integer_value(json_object_get(reply, "disk_size")),
				       err);
	if (ret)
		return ret;
	if (TEMP_FAILURE_RETRY(waitpid(fetched->pid, &status, 0)) < 0)
		return pb_fail_errno(err, "cannot wait for them");
	return upper_fetch_result(fetched, status, err);
}

int changes_find_in_guest(struct changes *changes, struct pb_error *err)
{
	struct record *record = &changes->record;

	if (record->live && fetch(changes, err))
		return pb_context(err, "cannot fetch the changes of '%s'", record->name);
	if (changes->fetched.path)
		return 0;
	record_check_live(record, true);
	if (!faccessat(record->dir, LAYERS_FOLDER, F_OK, 0))
		return 0;
	return record_load(record, err) ?:
	       pb_fail(err, ENODATA, "the changes of '%s' were lost with its guest: %s",
		       record->name, record->error ?: "its Supervisor died");
}
