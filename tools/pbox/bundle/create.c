// SPDX-License-Identifier: GPL-2.0
/*
 * Each session is copied first, and the copy is then read as verify reads it.  So what is signed
 * is what was checked, whatever happens to the original meanwhile.
 */
#include <ctype.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "bundle/bundle.h"
#include "bundle/create.h"
#include "evidence/dsse.h"
#include "evidence/tree.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/record.h"

#define NAME_SIZE_MAX	100
#define CLAIM_SIZE_MAX	(16 << 20)

/**
 * struct maker - a bundle under way
 * @order: what to make
 * @ev: its folder
 * @real_path: the same, resolved
 * @taken: the paths given out, in lower case, for file systems that ignore case
 * @sources: each session's path in the bundle, to its index in @order
 * @bundle: what the copies say
 * @claim: the hash of the claim that was given, or ""
 * @err: for every step
 */
struct maker {
	const struct bundle_order *order;
	struct evidence *ev;
	char *real_path;
	json_t *taken;
	json_t *sources;
	struct bundle bundle;
	char claim[SHA256_HEX_SIZE];
	struct pb_error *err;
};

static void maker_release(struct maker *m)
{
	free(m->real_path);
	json_decref(m->taken);
	json_decref(m->sources);
	bundle_release(&m->bundle);
}

static bool take_path(struct maker *m, const char *path)
{
	__autofree char *key = xstrdup(path);

	for (char *c = key; *c; c++)
		*c = (char)tolower(*c);
	if (json_object_get(m->taken, key))
		return false;
	xjson_set(m->taken, key, json_true());
	return true;
}

/* A free path in @folder, after the last part of @source, that any file system can hold. */
static char *path_for(struct maker *m, const char *folder, const char *source)
{
	__autofree char *name = must(strndup(basename(source), NAME_SIZE_MAX));
	const char *extension;
	char *path;

	for (char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && *c != '-' && (*c != '.' || c == name || !c[1]))
			*c = '_';
	extension = strrchr(name, '.') ?: "";
	path = path_join(folder, name);
	for (unsigned int n = 2; !take_path(m, path); n++) {
		free(path);
		path = xasprintf("%s/%.*s-%u%s", folder, (int)(strlen(name) - strlen(extension)),
				 name, n, extension);
	}
	return path;
}

static bool has(int folder, const char *name)
{
	return !faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW);
}

static int copy_folder(struct maker *m, DIR *from, const char *to, bool sealed);

/* Opening a device can have effects, so look first; and again, in case it was swapped. */
static int copy_entry(struct maker *m, int at, const char *name, const char *to, bool sealed)
{
	__autoclosedir DIR *listing = NULL;
	__autoclose int fd = -1;
	struct stat st;

	if (!evidence_path_listable(to))
		return pb_fail(m->err, EBADMSG, "%s: evidence has no such name", name);
	if (fstatat(at, name, &st, AT_SYMLINK_NOFOLLOW))
		return pb_fail_errno(m->err, "%s: cannot be read", name);
	if (S_ISDIR(st.st_mode)) {
		listing = open_listing(at, name);
		if (!listing)
			return pb_fail_errno(m->err, "%s: cannot be read", name);
		return copy_folder(m, listing, to, sealed) ? pb_context(m->err, "%s", name) : 0;
	}
	if (S_ISREG(st.st_mode)) {
		fd = openat(at, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		if (fd < 0 || fstat(fd, &st))
			return pb_fail_errno(m->err, "%s: cannot be read", name);
	}
	if (!S_ISREG(st.st_mode))
		return pb_fail(m->err, EBADMSG, "%s: not a regular file", name);
	if ((uint64_t)st.st_size > EVIDENCE_MAX_BYTES)
		return pb_fail(m->err, EBADMSG, "%s: longer than %llu bytes", name,
			       EVIDENCE_MAX_BYTES);
	return evidence_put_file(m->ev, to, fd, m->err);
}

/* An empty folder is not copied.  A crash may leave one, but it fails a sealed session. */
static int copy_folder(struct maker *m, DIR *from, const char *to, bool sealed)
{
	bool empty = true;

	for (struct dirent *entry; (entry = next_entry(from)); empty = false) {
		__autofree char *path = path_join(to, entry->d_name);

		if (copy_entry(m, dirfd(from), entry->d_name, path, sealed))
			return -m->err->code;
	}
	if (errno)
		return pb_fail_errno(m->err, "cannot be listed");
	return empty && sealed ? pb_fail(m->err, EBADMSG, "an empty folder in sealed evidence") : 0;
}

static int copy_session(struct maker *m, size_t index)
{
	__autofree char *source = realpath(m->order->sessions[index], NULL), *path = NULL;
	__autoclosedir DIR *listing = source ? opendir(source) : NULL;

	if (!listing)
		return pb_fail_errno(m->err, "cannot open it");
	if (path_below(m->real_path, source))
		return pb_fail(m->err, EINVAL, "the bundle would be inside it; give -o elsewhere");
	if (faccessat(dirfd(listing), EVIDENCE_EVENTS, F_OK, AT_SYMLINK_NOFOLLOW))
		return errno != ENOENT ? pb_fail_errno(m->err, "cannot open it") :
		       pb_fail(m->err, ENOENT, "it has no %s; name each session's evidence folder",
			       EVIDENCE_EVENTS);
	if (has(dirfd(listing), EVIDENCE_BUNDLE) || has(dirfd(listing), BUNDLE_SESSIONS))
		return pb_fail(m->err, EINVAL, "it is a bundle; name the folders in its %s/",
			       BUNDLE_SESSIONS);
	path = path_for(m, BUNDLE_SESSIONS, source);
	xjson_set(m->sources, path, json_integer((json_int_t)index));
	return copy_folder(m, listing, path, has(dirfd(listing), EVIDENCE_ATTESTATION));
}

static int copy_sessions(struct maker *m)
{
	for (size_t i = 0; m->order->sessions[i]; i++) {
		if (i == BUNDLE_MAX_SESSIONS)
			return pb_fail(m->err, E2BIG, "a bundle has at most %d sessions",
				       BUNDLE_MAX_SESSIONS);
		if (copy_session(m, i))
			return pb_context(m->err, "%s", m->order->sessions[i]);
	}
	return 0;
}

/* A pipe will do, as from a shell's <(...). */
static int copy_given(struct maker *m, const char *option, const char *source, const char *path)
{
	__autoclose int fd = open(source, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st))
		return pb_fail_errno(m->err, "--%s: cannot read %s", option, source);
	if (!S_ISREG(st.st_mode) && !S_ISFIFO(st.st_mode))
		return pb_fail(m->err, EINVAL, "--%s: %s is not a file", option, source);
	return evidence_put_file(m->ev, path, fd, m->err);
}

static int copy_attachments(struct maker *m)
{
	for (const char *const *source = m->order->attachments; source && *source; source++) {
		__autofree char *path = path_for(m, BUNDLE_ATTACHMENTS, *source);

		if (copy_given(m, "attach", *source, path))
			return -m->err->code;
	}
	return 0;
}

static int copy_claim(struct maker *m)
{
	__autoclose int fd = open(m->order->claim, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	size_t len = 0;
	__autofree char *text = fd < 0 ? NULL : read_all(fd, CLAIM_SIZE_MAX, &len);

	if (!text)
		return pb_fail_errno(m->err, "--claim: cannot read %s", m->order->claim);
	if (!len)
		return pb_fail(m->err, EINVAL, "--claim: %s is empty", m->order->claim);
	return evidence_put_blob(m->ev, text, len, m->claim, m->err);
}

/* The checker takes the files as they were written for its manifest. */
static struct checker checker_of(const struct maker *m)
{
	return (struct checker){
		.folder = evidence_folder(m->ev),
		.unseen = must(json_copy(evidence_files(m->ev))),
		.err = m->err,
	};
}

/* The first word of the error is a path in the bundle, which the user does not know. */
static int blame(struct maker *m, const char *path, const char *source)
{
	size_t len = strlen(path);

	if (strncmp(m->err->text, path, len) != 0)
		return -m->err->code;
	return pb_fail(m->err, m->err->code, "%s%s", source, m->err->text + len);
}

static int add_extras(struct maker *m)
{
	__cleanup(checker_release) struct checker c = {};
	const struct bundle_order *order = m->order;

	if ((order->plan && copy_given(m, "plan", order->plan, BUNDLE_PLAN)) ||
	    (order->claim && copy_claim(m)) || copy_attachments(m))
		return -m->err->code;
	c = checker_of(m);
	return bundle_read_extras(&m->bundle, &c) ? blame(m, BUNDLE_PLAN, order->plan) : 0;
}

static bool is_running(const struct bundled *session)
{
	__cleanup(record_close) struct record record = RECORD_INIT;
	struct pb_error ignored;

	return !session->sealed && session->id && !record_open(session->id, &record, &ignored) &&
	       record.live;
}

static int read_copy(struct maker *m, struct checker *c, const char *path)
{
	__autoclose int folder = openat(c->folder, path, FOLDER_FLAGS | O_NOFOLLOW);

	if (folder < 0)
		return pb_fail_errno(m->err, "%s: cannot read its copy", path);
	if (bundle_read_session(&m->bundle, c, folder, path) < 0)
		return -m->err->code;
	if (is_running(m->bundle.sessions[m->bundle.count - 1]))
		return pb_fail(m->err, EBUSY, "%s: the session is running; end it with 'pbox stop'",
			       path);
	return 0;
}

static int read_copies(struct maker *m)
{
	__cleanup(checker_release) struct checker c = checker_of(m);
	const char *path;
	json_t *index;

	json_object_foreach(m->sources, path, index) {
		if (read_copy(m, &c, path))
			return blame(m, path, m->order->sessions[json_integer_value(index)]);
	}
	return bundle_settle(&m->bundle, m->err);
}

static int write_tally(struct maker *m, json_t *doc)
{
	__cleanup(jcs_text_release) struct jcs_text text = {};

	if (jcs_encode(doc, &text, m->err) || text.len > BUNDLE_MAX_DOCUMENT)
		return pb_fail(m->err, EFBIG, "%s would be beyond its limits; %s", EVIDENCE_BUNDLE,
			       "make several bundles");
	return evidence_write(m->ev, EVIDENCE_BUNDLE, json_incref(doc), m->err) ?:
	       evidence_append(m->ev, "bundle",
			       json_pack("{sI}", "sessions", (json_int_t)m->bundle.count), m->err);
}

static int seal(struct maker *m, struct bundle_made *made)
{
	int64_t valid_for = m->order->valid_for;
	struct evidence_session session;
	struct guarantees guarantees;
	__autofree char *id = NULL;
	unsigned long long digits;

	if (getrandom(&digits, sizeof(digits), 0) != sizeof(digits))
		return pb_fail_errno(m->err, "cannot name the bundle");
	if (bundle_weakest(&m->bundle, *m->claim ? m->claim : NULL, &session, &guarantees, m->err))
		return -m->err->code;
	id = xasprintf("bundle-%016llx", digits);
	session.id = id;
	made->cut_short = session.measured_unix + valid_for > session.valid_through_unix;
	if (valid_for && !made->cut_short)
		session.valid_through_unix = session.measured_unix + valid_for;
	made->valid_through_unix = session.valid_through_unix;
	made->doc = bundle_tally(&m->bundle);
	return write_tally(m, made->doc) ?: evidence_sync_tree(m->ev, m->err) ?:
	       evidence_seal(m->ev, &session, m->order->key, m->err);
}

/* The folder was empty, and the writer takes back only the files that it finished and listed. */
static void take_back(struct evidence *ev)
{
	static const char *const names[] = {
		EVIDENCE_ATTESTATION, "attestation.partial", EVIDENCE_ENVELOPE,
		EVIDENCE_SESSION, EVIDENCE_MANIFEST, BUNDLE_PLAN, BUNDLE_SESSIONS,
		BUNDLE_ATTACHMENTS,
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		remove_tree(evidence_folder(ev), names[i]);
	evidence_discard(ev);
}

int bundle_create(const struct bundle_order *order, struct bundle_made *made, struct pb_error *err)
{
	__cleanup(maker_release) struct maker m = {
		.order = order,
		.taken = must(json_object()),
		.sources = must(json_object()),
		.err = err,
	};
	int ret = evidence_create(order->path, &m.ev, err);

	*made = (struct bundle_made){};
	if (ret)
		return ret;
	m.real_path = realpath(order->path, NULL);
	ret = m.real_path ? 0 : pb_fail_errno(err, "cannot use %s", order->path);
	ret = ret ?: add_extras(&m) ?: copy_sessions(&m) ?: read_copies(&m) ?: seal(&m, made);
	if (ret)
		take_back(m.ev);
	else
		evidence_close(m.ev);
	return ret;
}
