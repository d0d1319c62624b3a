// SPDX-License-Identifier: GPL-2.0
/* Bringing a guest's changes to the host, and those of its writable shares to their folders. */
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "changes/commit.h"
#include "changes/final.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/layers.h"
#include "vm/files.h"
#include "vm/parts.h"

#define REAP_LIMIT	(10 * NSEC_PER_SEC)
/* In the stage, for the mounts of the commit's views. */
#define COMMIT_FOLDER	"commit"

int vm_files_pour(struct vm *vm, int socket, struct pb_error *err)
{
	int stream;

	if (vm->gone.code) {
		close(socket);
		*err = vm->gone;
		return -err->code;
	}
	stream = link_open(vm->link, socket, LINK_WRITES, err);
	if (stream >= 0)
		vm_ask(vm, "changes", json_pack("{si}", "stream", stream), NULL, NULL);
	return stream;
}

/* A signal may have begun the stop.  One more gives up on the changes. */
static int await(struct loop *loop, const struct upper_fetch *fetch, struct pb_error *err)
{
	unsigned int signals = MAX(loop->signals, 1U);
	struct child child = {};

	loop_watch(loop, &child, fetch->pid);
	while (child.running && loop->signals <= signals)
		loop_wait(loop, FOREVER);
	if (!child.running)
		return upper_fetch_result(fetch, child.status, err);
	kill(child.pid, SIGKILL);
	loop_wait_child(loop, &child, REAP_LIMIT);
	return pb_fail(err, EINTR, "a signal came while they were fetched");
}

static int fetch_last(struct vm *vm, struct pb_error *err)
{
	__cleanup(upper_fetch_free) struct upper_fetch fetch = UPPER_FETCH_INIT;
	const struct record *record = &vm->session->record;
	__autofree char *kept = path_join(record->path, LAYERS_FOLDER);
	__autoclose int ours = -1;
	int pair[2], ret;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return pb_fail_errno(err, "cannot make a socket");
	ours = pair[0];
	if (vm_files_pour(vm, pair[1], err) < 0)
		return -err->code;
	ret = upper_fetch_start(&fetch, &vm->files->layout, record->path, ours,
				disks_changes_size(vm), err);
	close_fd(&ours);
	ret = ret ?: await(vm->session->loop, &fetch, err);
	/* By its path, since record->dir is of the mounts that were left. */
	if (!ret && renameat(fetch.lock, LAYERS_FOLDER, AT_FDCWD, kept))
		return pb_fail_errno(err, "cannot keep them in %s", record->path);
	return ret;
}

/**
 * struct write_back - what became of the changes in writable shares
 * @applied: so many are in the host's folders
 * @left: and so many a commit leaves out
 * @refusal: the first that refuses it, or NULL
 */
struct write_back {
	json_int_t applied, left;
	char *refusal;
};

static void count(const struct commit_line *line, void *arg)
{
	struct write_back *account = arg;

	if (line->result == RESULT_COMMITTED)
		account->applied++;
	else if (line->result == RESULT_LEFT)
		account->left++;
	else if (!account->refusal)
		account->refusal = xasprintf("%.160s: %s", line->path, line->reason);
}

static int commit_shares(struct vm *vm, struct write_back *account, struct pb_error *err)
{
	const struct record *record = &vm->session->record;
	__autochanges struct changes changes = CHANGES_INIT;
	__autocommit struct commit commit = {
		.changes = &changes,
		.paths = (char *const []){ NULL },
		.layers = vm->files->writable,
		.report = count,
		.arg = account,
	};
	__autoclose int stage = mkdirat(vm->files->stage, COMMIT_FOLDER, 0700) ?:
				open_beneath(vm->files->stage, COMMIT_FOLDER, FOLDER_FLAGS);

	return changes_open_own(&changes, record, stage, err) ?: commit_run(&commit, err);
}

static void write_back(struct vm *vm)
{
	struct session *session = vm->session;
	const char *name = session->record.name;
	struct write_back account = {};
	struct pb_error err, cause;
	int ret = commit_shares(vm, &account, &cause);

	xjson_set(vm->record, "writable_shares",
		  json_pack("{sb,sI,sI}", "complete", !ret && !account.left,
			    "applied", account.applied, "left", account.left));
	if (ret) {
		pb_fail(&err, cause.code, "%s, and are kept for 'pbox commit %s': %s",
			"the changes in its writable shares were not applied", name,
			account.refusal ?: cause.text);
		session_fail(session, &err);
	} else if (account.left) {
		session_say(session, "%lld of the changes in writable shares were left out; %s %s'",
			    account.left, "see 'pbox commit --dry-run", name);
	}
	free(account.refusal);
}

void vm_files_finish(struct vm *vm)
{
	struct vm_files *files = vm->files;
	struct pb_error err;

	if (fetch_last(vm, &err)) {
		pb_context(&err, "the guest's changes could not be fetched");
		changes_record_loss(vm->session, err.text);
		session_fail(vm->session, &err);
		return;
	}
	changes_record(vm->session, files->stage);
	if (memchr(files->writable, true, sizeof(files->writable)))
		write_back(vm);
}
