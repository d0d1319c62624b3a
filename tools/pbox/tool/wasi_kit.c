// SPDX-License-Identifier: GPL-2.0
/*
 * Each folder in STATE_WASI is named by its contents.  So that those are not hashed for every
 * session, a symlink leads there from a hash of what stat() says of the host's files.
 */
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "evidence/digest.h"
#include "evidence/evidence.h"
#include "evidence/io.h"
#include "evidence/jcs.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/fs.h"
#include "session/linked.h"
#include "session/program.h"
#include "session/state.h"
#include "tool/wasi_kit.h"

#define DRAFT		"draft"
#define SEEN_PREFIX	"seen-"
#define LIST_SIZE_MAX	(1 << 20)
#define CHUNK_SIZE	(256 << 10)
#define VERSION_MAX	200
/* It gave --dir and the options' groups their present form. */
#define WASMTIME_FIRST	14
/* The oldest that is known to have --volume. */
#define WASMER_FIRST	7

static const struct {
	const char *name;
	long first;
} kinds[] = {
	[WASI_WASMTIME] = { "wasmtime", WASMTIME_FIRST },
	[WASI_WASMER] = { "wasmer", WASMER_FIRST },
};

/* The host's own files. */
struct source {
	enum wasi_kind kind;
	char *program;
	char *loader;
	char **linked;
};

static void source_free(struct source *source)
{
	free(source->program);
	free(source->loader);
	strings_free(source->linked);
}

static int find_source(struct source *source, struct pb_error *err)
{
	for (source->kind = 0; source->kind < ARRAY_SIZE(kinds); source->kind++) {
		source->program = find_program(kinds[source->kind].name);
		if (source->program)
			return linked_loader(source->program, &source->loader, err) ?:
			       linked_files(source->program, &source->linked, err);
	}
	return pb_fail(err, ENOPKG, "a .wasm tool needs a WASI runtime; %s",
		       "install wasmtime or wasmer on the host, in the PATH that starts the session");
}

static void add_identity(struct digest *digest, const char *path)
{
	__autofree char *text = NULL;
	struct stat st;

	/* It is the copying that tells of a file that is missing. */
	if (stat(path, &st))
		st = (struct stat){};
	text = xasprintf("%s %lu %lu %ld %ld.%ld %ld.%ld", path, st.st_dev, st.st_ino, st.st_size,
			 st.st_mtim.tv_sec, st.st_mtim.tv_nsec, st.st_ctim.tv_sec,
			 st.st_ctim.tv_nsec);
	digest_add(digest, text, strlen(text) + 1);
}

static int hash_source(const struct source *source, char hash[SHA256_HEX_SIZE],
		       struct pb_error *err)
{
	struct digest digest = {};

	add_identity(&digest, source->program);
	for (char **path = source->linked; *path; path++)
		add_identity(&digest, *path);
	return digest_finish(&digest, hash, err);
}

static int create_file(int draft, const char *name, mode_t mode)
{
	int fd = openat(draft, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd >= 0 && fchmod(fd, mode))
		close_fd(&fd);
	return fd;
}

static int copy_in(int draft, const char *path, const char *name, json_t *files,
		   struct pb_error *err)
{
	__cleanup(digest_release) struct digest digest = {};
	__autofree char *chunk = must(malloc(CHUNK_SIZE));
	__autoclose int from = open(path, O_RDONLY | O_CLOEXEC);
	__autoclose int to = from < 0 ? -1 : create_file(draft, name, 0555);
	char hash[SHA256_HEX_SIZE];
	ssize_t got = -1;

	while (to >= 0 && (got = io_read(from, chunk, CHUNK_SIZE)) > 0 && !io_write(to, chunk, got))
		digest_add(&digest, chunk, got);
	if (got || fsync(to))
		return pb_fail_errno(err, "cannot copy %s into the state folder", path);
	if (digest_finish(&digest, hash, err))
		return -err->code;
	if (json_object_set_new(files, name, json_string(hash)))
		return pb_fail(err, EILSEQ, "the name of %s is not UTF-8", path);
	return 0;
}

static int make_folder(int dir, const char *name)
{
	return mkdirat(dir, name, 0700) ?: fchmodat(dir, name, 0755, 0);
}

static int copy_all(int draft, const struct source *source, json_t *files, struct pb_error *err)
{
	__autofree char *program = path_join(WASI_KIT_PROGRAMS, kinds[source->kind].name);
	int ret;

	if (make_folder(draft, WASI_KIT_PROGRAMS) || make_folder(draft, WASI_KIT_LIBRARIES))
		return pb_fail_errno(err, "cannot make a folder for the WASI runtime");
	ret = copy_in(draft, source->program, program, files, err);
	for (char **path = source->linked; !ret && *path; path++) {
		__autofree char *name = path_join(WASI_KIT_LIBRARIES, strrchr(*path, '/') + 1);

		ret = copy_in(draft, *path, strcmp(*path, source->loader) ? name : WASI_KIT_LOADER,
			      files, err);
	}
	return ret;
}

/* "wasmer 7.0.1"; or "wasmtime 30.0.2 (...)", which was once "wasmtime-cli". */
static int ask_version(const struct source *source, json_t **version, struct pb_error *err)
{
	/* Or Wasmer makes itself a folder in the user's home. */
	const char *const env[] = { "WASMER_DIR=/proc", "HOME=/proc", NULL };
	const char *const argv[] = { source->program, "--version", NULL };
	const char *name = kinds[source->kind].name;
	__autofree char *text = NULL;
	size_t len;

	if (program_output(argv, env, &text, err))
		return -err->code;
	len = strcspn(text, "\n");
	text[len] = '\0';
	if (len > VERSION_MAX || strncmp(text, name, strlen(name)) != 0 ||
	    strtol(strchrnul(text, ' '), NULL, 10) < kinds[source->kind].first)
		return pb_fail(err, ENOEXEC, "%s is '%.*s'; a .wasm tool needs %s %ld or later",
			       source->program, VERSION_MAX, text, name, kinds[source->kind].first);
	*version = must(evidence_text(text, len));
	return 0;
}

static int write_draft(int store, const struct source *source, char hash[SHA256_HEX_SIZE],
		       struct pb_error *err)
{
	__cleanup(jcs_text_release) struct jcs_text text = {};
	__autojson json_t *files = must(json_object()), *version = NULL, *list = NULL;
	__autoclose int draft = -1, fd = -1;

	if (ask_version(source, &version, err))
		return -err->code;
	draft = make_folder(store, DRAFT) ?: openat(store, DRAFT, FOLDER_FLAGS);
	if (draft < 0)
		return pb_fail_errno(err, "cannot make a folder for the WASI runtime");
	list = must(json_pack("{si,ss,sO,sO}", "format", WASI_KIT_FORMAT,
			      "runtime", kinds[source->kind].name, "version", version,
			      "files", files));
	if (copy_all(draft, source, files, err) || jcs_encode(list, &text, err))
		return -err->code;
	fd = create_file(draft, WASI_KIT_LIST, 0444);
	if (fd < 0 || io_write(fd, text.data, text.len) || fsync(fd))
		return pb_fail_errno(err, "cannot write the WASI runtime's " WASI_KIT_LIST);
	return digest_of(text.data, text.len, hash, err);
}

/* A draft that is there was left by a crash, since its maker held the lock. */
static int make_kit(int store, const struct source *source, const char *seen, struct pb_error *err)
{
	char hash[SHA256_HEX_SIZE];
	int ret;

	if (remove_tree(store, DRAFT) || remove_tree(store, seen))
		return pb_fail_errno(err, "cannot clear a place for the WASI runtime");
	ret = write_draft(store, source, hash, err);
	if (!ret && ((renameat(store, DRAFT, store, hash) && errno != ENOTEMPTY && errno != EEXIST) ||
		     symlinkat(hash, store, seen)))
		ret = pb_fail_errno(err, "cannot keep the WASI runtime in the state folder");
	remove_tree(store, DRAFT);
	return ret;
}

int wasi_kit_read(const char *folder, struct wasi_kit **read, struct pb_error *err)
{
	__autofree char *path = path_join(folder, WASI_KIT_LIST);
	__autofree char *text = read_file(AT_FDCWD, path, LIST_SIZE_MAX);
	__autojson json_t *list = NULL;
	struct wasi_kit kit = {};
	const char *name, *version;
	json_t *files;
	int format;

	if (!text)
		return pb_fail_errno(err, "cannot read %s", path);
	list = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
	if (json_unpack(list, "{si,ss,ss,so}", "format", &format, "runtime", &name,
			"version", &version, "files", &files) || format != WASI_KIT_FORMAT)
		name = "";
	while (kit.kind < ARRAY_SIZE(kinds) && strcmp(kinds[kit.kind].name, name) != 0)
		kit.kind++;
	if (kit.kind == ARRAY_SIZE(kinds))
		return pb_fail(err, EBADMSG, "%s is damaged, or a newer pbox's; remove its folder",
			       path);
	if (digest_of(text, strlen(text), kit.sha256, err))
		return -err->code;
	kit.folder = xstrdup(folder);
	kit.list = json_incref(list);
	kit.name = kinds[kit.kind].name;
	kit.has_loader = json_object_get(files, WASI_KIT_LOADER);
	*read = xnew(struct wasi_kit);
	**read = kit;
	return 0;
}

int wasi_kit_open(struct wasi_kit **kit, struct pb_error *err)
{
	__cleanup(source_free) struct source source = {};
	__autofree char *path = NULL, *seen = NULL, *link = NULL, *folder = NULL;
	__autoclose int store = -1;
	char hash[SHA256_HEX_SIZE];

	if (find_source(&source, err) || hash_source(&source, hash, err) ||
	    state_make(STATE_WASI, &path, err))
		return -err->code;
	store = open(path, FOLDER_FLAGS);
	if (store < 0 || flock(store, LOCK_EX))
		return pb_fail_errno(err, "cannot lock %s", path);
	seen = xasprintf(SEEN_PREFIX "%d-%s", WASI_KIT_FORMAT, hash);
	link = path_join(path, seen);
	if (access(link, F_OK) && make_kit(store, &source, seen, err))
		return -err->code;
	folder = realpath(link, NULL);
	if (!folder)
		return pb_fail_errno(err, "cannot open %s", link);
	return wasi_kit_read(folder, kit, err);
}

void wasi_kit_free(struct wasi_kit *kit)
{
	if (!kit)
		return;
	free(kit->folder);
	json_decref(kit->list);
	free(kit);
}
