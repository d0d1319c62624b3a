// SPDX-License-Identifier: GPL-2.0
/*
 * Hostile folders.  An input is edits of the sample bundle, with a form feed between them: a path,
 * a newline, and the file's new contents.  A mark before the path makes it something else: see
 * MARKS.  The hashes and seals are then made to fit, as its signer could, so that the fuzzer gets
 * past them.  Signatures are stand-ins, since real ones would take most of the time.
 */
#include <ftw.h>
#include <sys/stat.h>

#include "bundle/appraise.h"
#include "evidence/digest.h"
#include "evidence/dsse.h"
#include "evidence/gates.h"
#include "evidence/io.h"
#include "evidence/skim.h"
#include "fuzz.h"
#include "session/fs.h"

#define SAMPLE		"../samples/bundle-1/"
#define FOLDER		"folder"
#define EDITS_MAX	8
/* Removed, a folder, a pipe, a link, and a file that is written after the sealing. */
#define MARKS		"-/|@!"

static const char *const sealed_folders[] = { "sessions/notes/", "sessions/sort-1/", "" };
static char *scratch;
static json_t *sample;
static struct pb_error err;

enum key_kind key_kind(const struct signing_key *key)
{
	return KEY_SOFTWARE;
}

const char *key_kind_name(enum key_kind kind)
{
	static const char *const names[] = { "software", "token", "tpm" };

	return names[kind];
}

/* The sample's, which its bundle.json repeats. */
const uint8_t *key_public(const struct signing_key *key)
{
	static uint8_t public[KEY_PUBLIC_SIZE];

	hex_decode(public, sizeof(public),
		   "6f1ece949aa4b80c965d7a4f1b2d1cf81ebdfa6cf347ee6533ffb7ef4067adf7");
	return public;
}

int key_sign(struct signing_key *key, const void *data, size_t len,
	     uint8_t signature[KEY_SIGNATURE_SIZE], struct pb_error *error)
{
	memset(signature, 0, KEY_SIGNATURE_SIZE);
	return 0;
}

int key_tpm_sign(struct signing_key *key, const void *data, size_t len,
		 struct p256_signature *signature, struct pb_error *error)
{
	abort();
}

bool key_verify(const uint8_t public[KEY_PUBLIC_SIZE], const void *data, size_t len,
		const uint8_t signature[KEY_SIGNATURE_SIZE])
{
	return !*signature;
}

static void set_bytes(json_t *files, const char *path, const char *data, size_t len)
{
	assert(!json_object_set_new_nocheck(files, path, json_stringn_nocheck(data, len)));
}

static int load_file(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	__autofree char *text = type == FTW_F ? must(read_file(AT_FDCWD, path, 1 << 20)) : NULL;

	if (text)
		set_bytes(sample, path + strlen(SAMPLE), text, strlen(text));
	return 0;
}

static void list_files(json_t *files, const char *prefix, struct jcs_text *text)
{
	__autojson json_t *manifest = json_pack("{si,s{}}", "format", EVIDENCE_FORMAT, "files");
	char hash[SHA256_HEX_SIZE];
	const char *path;
	json_t *data;

	json_object_foreach(files, path, data) {
		if (strncmp(path, prefix, strlen(prefix)) ||
		    !evidence_path_listable(path + strlen(prefix)))
			continue;
		digest_of(json_string_value(data), json_string_length(data), hash, &err);
		xjson_set(json_object_get(manifest, "files"), path + strlen(prefix),
			  json_string(hash));
	}
	assert(!jcs_encode(manifest, text, &err));
}

/* What the input gave stays, and what it removed stays away.  Returns the file, or NULL. */
static const json_t *offer(json_t *files, const char *prefix, const char *name,
			   const struct jcs_text *text)
{
	__autofree char *path = xasprintf("%s%s", prefix, name);

	if (text && json_object_get(files, path) == json_object_get(sample, path))
		set_bytes(files, path, text->data, text->len);
	return json_object_get(files, path);
}

static void seal(json_t *files, const char *prefix)
{
	const char *guarantees = json_string_value(offer(files, prefix, EVIDENCE_GUARANTEES, NULL));
	__autofree char *path = xasprintf("%s" EVIDENCE_SESSION, prefix);
	__cleanup(jcs_text_release) struct jcs_text session = {};
	__cleanup(jcs_text_release) struct jcs_text text = {};
	char hash[SHA256_HEX_SIZE], *mark;
	const json_t *manifest;

	list_files(files, prefix, &text);
	manifest = offer(files, prefix, EVIDENCE_MANIFEST, &text);
	if (!manifest || !json_object_get(files, path))
		return;
	digest_of(json_string_value(manifest), json_string_length(manifest), hash, &err);
	session.data = xstrdup(json_string_value(json_object_get(files, path)));
	session.len = strlen(session.data);
	mark = strstr(session.data, EVIDENCE_ID_MARK);
	if (mark && strlen(mark) > strlen(EVIDENCE_ID_MARK) + strlen(hash))
		memcpy(mark + strlen(EVIDENCE_ID_MARK), hash, strlen(hash));
	set_bytes(files, path, session.data, session.len);
	assert(!attestation_sign(&session, NULL, &text, &err));
	offer(files, prefix, EVIDENCE_ATTESTATION, &text);
	if (strstr(guarantees ?: "", "\"envelope\":true") &&
	    !dsse_sign(&session, NULL, &text, &err))
		offer(files, prefix, EVIDENCE_ENVELOPE, &text);
}

/* Whatever cannot be made, such as a file below a file, is left out. */
static void put(char mark, const char *name, const json_t *data)
{
	__autofree char *path = path_join(FOLDER, name);
	__autoclose int fd = -1;

	for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	unlink(path);
	if (mark == '/')
		mkdir(path, 0700);
	else if (mark == '|')
		mkfifo(path, 0600);
	else if (mark == '@')
		(void)!symlink(".", path);
	else
		fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (fd >= 0)
		assert(!io_write(fd, json_string_value(data), json_string_length(data)));
}

static void check_skimming(struct span rest)
{
	for (const char *end; (end = memchr(rest.data, '\n', rest.len));) {
		size_t len = end - rest.data;
		__autofree char *line = memcpy(must(malloc(len + 1)), rest.data, len + 1);
		__autojson json_t *event = NULL;
		struct event_head head;

		if (skim_event(line, len, &head))
			assert(!jcs_parse(line, len, &event, &err) &&
			       jcs_count(json_object_get(event, "seq")) == head.seq);
		rest = (struct span){ end + 1, rest.len - len - 1 };
	}
}

/* @later gets the edits that wait for the sealing, under their marks and paths. */
static void edit(json_t *files, json_t *later, struct span text)
{
	__autofree char *line = take_line(&text);
	bool marked = *line && strchr(MARKS, *line);
	__autofree char *inside = path_join(FOLDER, line + marked);

	if (!line[marked] || !evidence_path_listable(inside))
		return;
	check_skimming(text);
	if (*line == '-')
		json_object_del(files, line + 1);
	else
		set_bytes(marked ? later : files, line, text.data, text.len);
}

static int judge(const char *path)
{
	__cleanup(appraisal_release) struct appraisal result = {};
	int ret = appraise(path, NULL, ARL_MAX_LEVEL, &result, &err);

	assert(!ret || ret == -EBADMSG || ret == -ENOTSUP || ret == -ENOENT || ret == -ENOTDIR);
	return ret;
}

/* Most inputs change one file and the seals above it, so the others stay from run to run. */
static void lay_out(json_t *files, json_t *later)
{
	static json_t *before;
	bool usual = !json_object_size(later) &&
		     json_object_size(files) == json_object_size(sample);
	const char *path;
	json_t *data;

	json_object_foreach(sample, path, data)
		usual &= !!json_object_get(files, path);
	if (!usual || !before) {
		assert(!remove_tree(AT_FDCWD, FOLDER));
		json_decref(before);
		before = NULL;
	}
	json_object_foreach(files, path, data) {
		if (!json_equal(data, json_object_get(before, path)))
			put('\0', path, data);
	}
	json_object_foreach(later, path, data)
		put(*path, path + 1, data);
	json_decref(before);
	before = usual ? json_incref(files) : NULL;
}

static int try(struct span input)
{
	__autojson json_t *files = json_copy(sample), *later = json_object();

	for (int n = 0; n < EDITS_MAX && input.len; n++) {
		const char *end = memchr(input.data, '\f', input.len);
		size_t len = end ? (size_t)(end - input.data) : input.len;

		edit(files, later, (struct span){ input.data, len });
		input = (struct span){ input.data + len + !!end, input.len - len - !!end };
	}
	for (size_t i = 0; i < ARRAY_SIZE(sealed_folders); i++)
		seal(files, sealed_folders[i]);
	lay_out(files, later);
	judge(FOLDER "/sessions/notes");
	return judge(FOLDER);
}

static void leave(void)
{
	remove_tree(AT_FDCWD, scratch);
}

/* With the usual quarantine, each run's buffers would be fresh pages. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=8";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__autoclose int start = open(".", FOLDER_FLAGS);
	bool first = !sample;

	if (first) {
		sample = json_object();
		scratch = xstrdup("/dev/shm/pbox-fuzz-XXXXXX");
		assert(!nftw(SAMPLE, load_file, 16, FTW_PHYS) && mkdtemp(scratch));
		atexit(leave);
	}
	assert(!chdir(scratch));
	/* If this were not so, no input would get far. */
	if (first)
		assert(!try((struct span){ "", 0 }));
	try(span_of(data, size));
	/* libFuzzer's paths are relative to where it started. */
	assert(!fchdir(start));
	return 0;
}
