// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "image/fetch.h"
#include "image/import.h"
#include "image/store.h"
#include "image/unpack.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/layers.h"
#include "session/loop.h"

#define REDRAW_MS	100
/* In the draft. */
#define FETCHED		"source"
#define WORK		"work"

struct shared {
	struct pb_error error;
	struct unpack_result result;
};

/**
 * struct import - one under way
 * @request: the caller's
 * @layers_path: the store's layers
 * @layers: the same, locked
 * @draft_path: its own folder
 * @draft: the same, locked
 * @source: the file or folder to unpack
 * @log: what skopeo says, or -1
 * @signals: reads those that end it
 * @mask: the signal mask to go back to
 * @shared: with its children
 */
struct import {
	const struct import_request *request;
	char *layers_path;
	int layers;
	char *draft_path;
	int draft;
	char *source;
	int log;
	int signals;
	sigset_t mask;
	struct shared *shared;
};

static int run_copy(struct import *import, struct pb_error *err)
{
	return fetch_stream(import->request->source, import->source,
			    import->request->max_bytes ?: BUDGET_BYTES_MAX,
			    &import->shared->result.progress, err);
}

static int run_skopeo(struct import *import, struct pb_error *err)
{
	const struct import_request *request = import->request;

	return fetch_reference(request->source, import->source, import->draft_path,
			       request->max_bytes ?: BUDGET_BYTES_MAX, import->log, err);
}

static int run_unpack(struct import *import, struct pb_error *err)
{
	__autofree char *work = path_join(import->draft_path, WORK);
	struct unpack_job job = {
		.source = import->source, .layers = import->layers_path, .work = work,
		.wanted = import->request->name, .max_bytes = import->request->max_bytes,
		.max_entries = import->request->max_entries ?: BUDGET_ENTRIES,
	};

	if (mkdir(work, 0700))
		return pb_fail_errno(err, "cannot make a folder in the store");
	return unpack(&job, &import->shared->result, err);
}

static int check_signals(const struct import *import, struct pb_error *err)
{
	struct signalfd_siginfo info;

	if (read(import->signals, &info, sizeof(info)) != sizeof(info))
		return 0;
	return pb_fail(err, EINTR, "interrupted by SIG%s", sigabbrev_np(info.ssi_signo));
}

static void draw_progress(const struct import *import)
{
	struct progress *progress = &import->shared->result.progress;

	if (import->log >= 0)
		progress->done = fetch_size(import->source);
	progress_draw(progress);
}

static int await(const struct import *import, pid_t pid, struct pb_error *err)
{
	bool draw = import->request->show_progress;
	__autoclose int child = pidfd_open(pid, 0);
	struct pollfd fds[] = { { child, POLLIN, 0 }, { import->signals, POLLIN, 0 } };
	int ret = 0;

	while (!ret && !fds[0].revents) {
		if (child < 0 || (poll(fds, 2, draw ? REDRAW_MS : -1) < 0 && errno != EINTR))
			return pb_fail_errno(err, "cannot watch a process");
		if (draw)
			draw_progress(import);
		ret = check_signals(import, err);
	}
	if (draw)
		progress_erase();
	return ret;
}

static int child_failure(const struct import *import, int status, struct pb_error *err)
{
	const struct pb_error *said = &import->shared->error;

	if (said->code)
		return pb_fail(err, said->code > 0 ? said->code : EIO, "%.*s",
			       (int)sizeof(said->text) - 1, said->text);
	if (WIFSIGNALED(status))
		return pb_fail(err, EIO, "the process that read it was killed by signal %d",
			       WTERMSIG(status));
	if (import->log >= 0)
		return fetch_failure(import->log, err);
	return pb_fail(err, EIO, "the process that read it failed, perhaps for want of memory");
}

/* Each step that may take long is a child, which a signal can end at any point. */
static int in_child(struct import *import, int (*step)(struct import *, struct pb_error *),
		    struct pb_error *err)
{
	pid_t parent = getpid(), pid = fork();
	int status, ret;

	if (pid < 0)
		return pb_fail_errno(err, "cannot start a process");
	if (!pid) {
		close(import->layers);
		close(import->draft);
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
			_exit(EXIT_FAILURE);
		sigprocmask(SIG_SETMASK, &import->mask, NULL);
		if (!step(import, err))
			_exit(EXIT_SUCCESS);
		import->shared->error = *err;
		_exit(EXIT_FAILURE);
	}
	ret = await(import, pid, err);
	if (ret)
		kill(pid, SIGKILL);
	if (waitpid(pid, &status, 0) < 0)
		return ret ?: pb_fail_errno(err, "cannot wait for a process");
	return ret ?: status ? child_failure(import, status, err) : 0;
}

static int fetch(struct import *import, struct pb_error *err)
{
	const char *source = import->request->source;
	bool is_stdin = !strcmp(source, "-"), found;
	struct stat st;
	int ret;

	found = !is_stdin && !stat(source, &st);
	if (!found && !is_stdin && !fetch_is_reference(source))
		return pb_fail(err, errno, "%m; give a file, a folder, or %s",
			       "docker://NAME for a registry");
	/* What lies behind /dev/fd may be on no mount that could be made read-only. */
	if (found && (S_ISDIR(st.st_mode) || (S_ISREG(st.st_mode) && st.st_nlink))) {
		import->source = xstrdup(source);
		return 0;
	}
	import->source = path_join(import->draft_path, FETCHED);
	if (found || is_stdin)
		return in_child(import, run_copy, err);

	import->log = memfd_create("skopeo", MFD_CLOEXEC);
	if (import->log < 0)
		return pb_fail_errno(err, "cannot make a file in memory");
	ret = in_child(import, run_skopeo, err);
	close_fd(&import->log);
	return ret;
}

/* The child is dead by now, so what is checked here stays as it is. */
static int take_result(struct import *import, json_t **description, struct imported *imported,
		       struct pb_error *err)
{
	struct unpack_result *result = &import->shared->result;
	const char *name = import->request->name ?: fetch_name_in(import->request->source);
	__autojson json_t *given = NULL;

	result->id[sizeof(result->id) - 1] = '\0';
	result->name[sizeof(result->name) - 1] = '\0';
	if (jcs_parse(result->description, strnlen(result->description, DESCRIPTION_SIZE_MAX),
		      &given, err) ||
	    description_make(given, description, err) || result->size > JCS_MAX_INTEGER ||
	    (*result->id && !image_digest_hex(result->id)) ||
	    (*result->name && image_name_check(result->name, err)))
		return pb_fail(err, EPROTO, "the process that read it gave no sound answer");
	snprintf(imported->name, sizeof(imported->name), "%s", name ?: result->name);
	imported->left_out = result->left_out;
	return description_digest(*description, imported->digest, err);
}

/* A layer is on the disk before it has its name, and has that before the index needs it. */
static int add_layers(const struct import *import, const struct chain *chain,
		      struct imported *imported, struct pb_error *err)
{
	__autoclose int work = open_beneath(import->draft, WORK, FOLDER_FLAGS);
	bool synced = false;
	struct stat st;

	imported->layers = chain->count;
	for (size_t i = 0; i < chain->count; i++) {
		const char *id = chain->ids[i];

		if (!fstatat(import->layers, id, &st, AT_SYMLINK_NOFOLLOW))
			continue;
		if (fstatat(work, id, &st, AT_SYMLINK_NOFOLLOW) || !S_ISDIR(st.st_mode))
			return pb_fail(err, EPROTO, "layer %zu was not unpacked", i + 1);
		if (!synced && syncfs(work))
			return pb_fail_errno(err, "cannot write the layers to the disk");
		synced = true;
		if (check_signals(import, err))
			return -err->code;
		if (!renameat2(work, id, import->layers, id, RENAME_NOREPLACE))
			imported->new_layers++;
		else if (errno != EEXIST)
			return pb_fail_errno(err, "cannot move layer %zu into the store", i + 1);
	}
	return fsync(import->layers) ? pb_fail_errno(err, "cannot write to the store") : 0;
}

static void add_id(json_t *ids, const char *id)
{
	for (size_t i = 0; i < json_array_size(ids); i++) {
		if (!strcmp(json_string_value(json_array_get(ids, i)) ?: "", id))
			return;
	}
	xjson_append(ids, json_string(id));
}

/* The image that had the name stays, without it. */
static void give_name(json_t *names, const char *name, const char *digest)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(names, next, key, value) {
		if (image_name_distance(key, name) == 1)
			json_object_del(names, key);
	}
	xjson_set(names, name, json_string(digest));
}

static int add_image(const struct import *import, json_t *description,
		     const struct imported *imported, struct pb_error *err)
{
	__cleanup(store_close) struct store store = STORE_INIT;
	const struct unpack_result *result = &import->shared->result;
	char now[PB_UNIT_SIZE];
	json_t *image;

	if (store_open(&store, LOCK_EX, err) || check_signals(import, err))
		return -err->code;
	image = json_object_get(store.images, imported->digest);
	if (!image) {
		image = json_pack("{s[],sI,ss}", "ids", "size", (json_int_t)result->size,
				  "imported", pb_format_time(now_real(), now));
		xjson_set(store.images, imported->digest, image);
	}
	xjson_set(image, "description", json_incref(description));
	if (*result->id)
		add_id(json_object_get(image, "ids"), result->id);
	if (*imported->name)
		give_name(store.names, imported->name, imported->digest);
	return store_save(&store, err);
}

/* One that is ignored, as under nohup, stays so. */
static int catch_signals(struct import *import)
{
	static const int ending[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++) {
		if (!sigaction(ending[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&set, ending[i]);
	}
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static int begin(struct import *import, struct pb_error *err)
{
	__cleanup(store_close) struct store store = STORE_INIT;
	void *shared;

	if (store_make(err) || store_open(&store, 0, err) || layers_check(store.path, err))
		return -err->code;
	store_sweep(NULL, NULL);

	import->signals = catch_signals(import);
	shared = mmap(NULL, sizeof(*import->shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	import->shared = shared == MAP_FAILED ? NULL : shared;
	if (import->signals < 0 || !import->shared)
		return pb_fail_errno(err, "cannot start");
	import->layers_path = path_join(store.path, STORE_LAYERS);
	import->layers = open(import->layers_path, FOLDER_FLAGS);
	if (import->layers < 0 || flock(import->layers, LOCK_SH))
		return pb_fail_errno(err, "cannot lock %s", import->layers_path);
	import->draft = store_draft(&store, &import->draft_path, err);
	return import->draft < 0 ? import->draft : 0;
}

/* The sweep takes layers that came to nothing, and those that the lock kept from a removal. */
static void end(struct import *import)
{
	close_fd(&import->layers);
	if (import->draft >= 0)
		remove_tree(AT_FDCWD, import->draft_path);
	close_fd(&import->draft);
	store_sweep(NULL, NULL);
	close_fd(&import->signals);
	if (import->shared)
		munmap(import->shared, sizeof(*import->shared));
	free(import->layers_path);
	free(import->draft_path);
	free(import->source);
	sigprocmask(SIG_SETMASK, &import->mask, NULL);
}

int image_import(const struct import_request *request, struct imported *imported,
		 struct pb_error *err)
{
	struct import import = {
		.request = request, .layers = -1, .draft = -1, .log = -1, .signals = -1,
	};
	__autojson json_t *description = NULL;
	struct chain chain;
	int ret;

	*imported = (struct imported){};
	if (request->name && image_name_check(request->name, err))
		return -err->code;
	if (geteuid())
		return pb_fail(err, EPERM, "importing an image needs root; use sudo");
	sigprocmask(SIG_SETMASK, NULL, &import.mask);
	ret = begin(&import, err) ?: fetch(&import, err) ?: in_child(&import, run_unpack, err) ?:
	      take_result(&import, &description, imported, err) ?:
	      description_chain(description, &chain, err) ?:
	      add_layers(&import, &chain, imported, err) ?:
	      add_image(&import, description, imported, err);
	end(&import);
	if (ret == -ENOSPC || ret == -EDQUOT)
		pb_fail(err, -ret, "%s; make room in the state folder, or set PBOX_STATE elsewhere",
			err->text);
	if (!ret)
		return 0;
	return pb_context(err, "cannot import %.200s",
			  strcmp(request->source, "-") ? request->source : "standard input");
}
