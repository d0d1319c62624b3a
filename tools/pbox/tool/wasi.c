// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/ids.h"
#include "tool/wasi.h"
#include "tool/wasi_kit.h"

#define SUFFIX		".wasm"
#define MAGIC		"\0asm"
#define INNER_FOLDER	"/dev/.wasi"
/* In the Supervisor's own mounts, for an OCI runtime that may not enter the state folder. */
#define OPEN_FOLDER	RUN_FOLDER "/wasi"

struct words {
	char **all;
	size_t count;
};

bool wasi_wanted(const struct exec *exec)
{
	return exec->request.role == PBOX_ROLE_TOOL &&
	       !strcmp(strrchr(exec->request.argv[0], '.') ?: "", SUFFIX);
}

static int record(struct session *session, struct pb_error *err)
{
	struct wasi_kit *kit = session->wasi;
	json_t *fields;

	if (kit->recorded)
		return 0;
	kit->recorded = true;
	fields = must(json_copy(kit->list));
	xjson_set(fields, "sha256", json_string(kit->sha256));
	return session_record(session, "wasi", fields, err);
}

int wasi_prepare(struct exec *exec, struct pb_error *err)
{
	const struct tool_config *tool = &exec->config->tool;
	struct session *session = exec->session;

	if (!wasi_wanted(exec))
		return 0;
	for (unsigned int i = 0; i < tool->nr_dirs; i++) {
		/* Each runtime would take it for the end of the folder's name. */
		if (strchr(tool->dirs[i], ':'))
			return pb_fail_usage(err, "--tool-dir: %s has a colon; rename the folder",
					     tool->dirs[i]);
	}
	if (!session->wasi && wasi_kit_open(&session->wasi, err))
		return -err->code;
	return record(session, err);
}

int wasi_hand_in(struct session *session, json_t *spec, struct pb_error *err)
{
	struct wasi_kit *kit = session->wasi;

	if (!kit)
		return pb_fail(err, ENOPKG, "the sandbox was made without a WASI runtime");
	if (!kit->exposed && ((mkdir(RUN_FOLDER, 0711) && errno != EEXIST) ||
			      (mkdir(OPEN_FOLDER, 0755) && errno != EEXIST) ||
			      mount(kit->folder, OPEN_FOLDER, NULL, MS_BIND, NULL)))
		return pb_fail_errno(err, "cannot mount the WASI runtime at " OPEN_FOLDER);
	kit->exposed = true;
	xjson_append(json_object_get(spec, "mounts"),
		     json_pack("{ss,ss,ss,s[ssss]}", "destination", INNER_FOLDER, "type", "bind",
			       "source", OPEN_FOLDER, "options", "bind", "nosuid", "nodev", "ro"));
	return 0;
}

void wasi_close(struct session *session)
{
	if (session->wasi && session->wasi->exposed)
		umount2(OPEN_FOLDER, MNT_DETACH);
	wasi_kit_free(session->wasi);
	session->wasi = NULL;
}

static __printf(2, 3) void add(struct words *words, const char *fmt, ...)
{
	va_list ap;
	char *word;

	va_start(ap, fmt);
	word = xvasprintf(fmt, ap);
	va_end(ap);
	words->all = xgrow(words->all, words->count + 1, sizeof(*words->all));
	words->all[words->count++] = word;
}

/* WASI has no working folder.  A second name for a granted one makes relative paths work. */
static void add_dirs(struct words *words, const struct exec *exec, const char *option,
		     const char *separator)
{
	const struct tool_config *tool = &exec->config->tool;
	__autofree char *cwd = path_clean(exec->cwd);

	for (unsigned int i = 0; i < tool->nr_dirs; i++) {
		const char *dir = tool->dirs[i];

		add(words, "%s=%s%s%s", option, dir, separator, dir);
		if (cwd && !strcmp(cwd, dir) && strcmp(dir, "/") != 0)
			add(words, "%s=%s%s.", option, dir, separator);
	}
}

static void add_wasmtime(struct words *words, const struct exec *exec)
{
	add(words, "--codegen=cache=n");
	add_dirs(words, exec, "--dir", "::");
	if (exec->config->tool.net)
		add(words, "--wasi=inherit-network=y,allow-ip-name-lookup=y");
	for (char **pair = exec->env; *pair; pair++)
		add(words, "--env=%s", *pair);
	add(words, "%s", exec->module);
}

static void add_wasmer(struct words *words, const struct exec *exec)
{
	add(words, "--disable-cache");
	add_dirs(words, exec, "--volume", ":");
	if (exec->config->tool.net)
		add(words, "--net");
	for (char **pair = exec->env; *pair; pair++) {
		const char *value = strchr(*pair, '=') + 1;

		/* It refuses to start with a blank value. */
		if (value[strspn(value, " \t\n\v\f\r")])
			add(words, "--env=%s", *pair);
	}
	add(words, "%s", exec->module);
	add(words, "--");
}

void wasi_wrap(struct exec *exec)
{
	const struct wasi_kit *kit = exec->session->wasi;
	struct words argv = {}, env = {};
	const char *folder;

	if (!wasi_wanted(exec))
		return;
	/* Absolute, or a runtime could take it for an option, a URL or a package to fetch. */
	exec->module = path_join(*exec->argv[0] == '/' ? "" : exec->cwd, exec->argv[0]);
	folder = exec->session->config->tier ? INNER_FOLDER : kit->folder;
	if (kit->has_loader) {
		add(&argv, "%s/" WASI_KIT_LOADER, folder);
		add(&argv, "--library-path");
		add(&argv, "%s/" WASI_KIT_LIBRARIES, folder);
	}
	add(&argv, "%s/" WASI_KIT_PROGRAMS "/%s", folder, kit->name);
	add(&argv, "run");
	if (kit->kind == WASI_WASMTIME)
		add_wasmtime(&argv, exec);
	else
		add_wasmer(&argv, exec);
	for (char *const *word = exec->argv + 1; *word; word++)
		add(&argv, "%s", *word);

	/* None of the tool's, since the loader and both runtimes take orders from variables. */
	add(&env, "HOME=%s", folder);
	add(&env, "WASMER_DIR=%s", folder);
	add(&env, "WASMTIME_NEW_CLI=1");
	/* Or each pool has a thread for every CPU of the host, which --tool-pids counts. */
	add(&env, "RAYON_NUM_THREADS=2");
	add(&env, "TOKIO_WORKER_THREADS=2");

	strings_free(exec->env);
	exec->env = env.all;
	exec->runtime_argv = argv.all;
	exec->argv = argv.all;
}

int wasi_check_dirs(const struct exec *exec, int root, struct pb_error *err)
{
	const struct tool_config *tool = &exec->config->tool;

	for (unsigned int i = 0; i < tool->nr_dirs; i++) {
		__autoclose int dir = open_beneath(root, tool->dirs[i] + 1, O_PATH | O_DIRECTORY);

		if (dir < 0 && errno == ELOOP)
			return pb_fail(err, ELOOP, "--tool-dir: %s goes through a symlink; %s",
				       tool->dirs[i], "grant the folder by its own path");
		if (dir < 0)
			return pb_fail_errno(err, "--tool-dir: cannot open %s", tool->dirs[i]);
	}
	return 0;
}

/* Wasmer goes by the contents, and would run a file of its own compiler's as native code. */
int wasi_check_module(const struct exec *exec, int root)
{
	__autoclose int found = open_in_root(root, exec->module, O_PATH), fd = -1;
	char magic[sizeof(MAGIC) - 1], path[FD_PATH_SIZE];
	struct stat st;

	if (found < 0 || fstat(found, &st))
		return -1;
	if (!S_ISREG(st.st_mode)) {
		errno = EACCES;
		return -1;
	}
	fd = open(fd_path(found, path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -1;
	if (read(fd, magic, sizeof(magic)) == sizeof(magic) && !memcmp(magic, MAGIC, sizeof(magic)))
		return 0;
	errno = ENOEXEC;
	return -1;
}
