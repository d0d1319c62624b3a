// SPDX-License-Identifier: GPL-2.0
#include <fts.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "evidence/attestation.h"
#include "evidence/dsse.h"
#include "evidence/io.h"
#include "evidence/retention.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/fs.h"
#include "session/kept.h"
#include "session/state.h"

#define START_SIZE_MAX	4096
#define READ_FLAGS	(O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

void kept_release(struct kept *kept)
{
	free(kept->id);
	free(kept->image);
	*kept = (struct kept){};
}

bool kept_is_retained(const struct kept *kept)
{
	return kept->retained_until && time(NULL) <= kept->retained_until;
}

static int read_document(int folder, const char *name, json_t **doc, struct pb_error *err)
{
	__autoclose int fd = openat(folder, name, READ_FLAGS);
	size_t len = 0;
	__autofree char *text = fd < 0 ? NULL : read_all(fd, EVIDENCE_MAX_MANIFEST, &len);

	if (!text)
		return pb_fail(err, EBADMSG, "cannot read %s: %m", name);
	return jcs_parse(text, len, doc, err) ? pb_context(err, "%s", name) : 0;
}

static int read_start(int folder, struct kept *kept, int64_t *written, struct pb_error *err)
{
	__autoclose int log = openat(folder, EVIDENCE_EVENTS, READ_FLAGS);
	char line[START_SIZE_MAX] = "";
	__autojson json_t *start = NULL;
	const char *id;
	struct stat st;
	int64_t tier;

	if (log < 0 || fstat(log, &st) || io_read(log, line, sizeof(line) - 1) < 0)
		return pb_fail(err, EBADMSG, "cannot read " EVIDENCE_EVENTS ": %m");
	jcs_parse(line, strcspn(line, "\n"), &start, err);
	id = jcs_string(json_object_get(start, "id"));
	tier = jcs_count(json_object_get(start, "tier"));
	if (!id || tier < 0 || tier >= TIER_COUNT)
		return pb_fail(err, EBADMSG, EVIDENCE_EVENTS " does not start as a session's does");
	kept->id = xstrdup(id);
	kept->tier = (unsigned int)tier;
	*written = st.st_mtime;
	return 0;
}

static int read_seal(int folder, struct kept *kept, int64_t *sealed, struct pb_error *err)
{
	__autojson json_t *doc = NULL;
	struct attested attested = {};

	if (read_document(folder, EVIDENCE_SESSION, &doc, err))
		return -err->code;
	if (attested_decode(doc, &attested, err))
		return pb_context(err, EVIDENCE_SESSION);
	kept->tier = MAX(kept->tier, attested.session.tier);
	kept->has_claim = attested.session.claim_sha256;
	kept->valid_through = attested.session.valid_through_unix;
	*sealed = attested.session.measured_unix;
	return 0;
}

int kept_read(const char *path, struct kept *kept, struct pb_error *err)
{
	__autoclose int folder = open(path, FOLDER_FLAGS | O_NOFOLLOW);
	__autojson json_t *config = NULL;
	struct pb_error ignored;
	const char *image;
	int64_t since = 0;

	if (folder < 0)
		return pb_fail_errno(err, "cannot open %s", path);
	if (read_start(folder, kept, &since, err) ||
	    (!faccessat(folder, EVIDENCE_ATTESTATION, F_OK, AT_SYMLINK_NOFOLLOW) &&
	     read_seal(folder, kept, &since, err)))
		return pb_context(err, "cannot tell how long %s must be kept", path);
	kept->retained_until = retention_end(kept->tier, since);
	if (kept->retained_until)
		read_document(folder, EVIDENCE_CONFIG, &config, &ignored);
	image = jcs_string(json_object_get(json_object_get(config, "settings"), "image"));
	kept->image = image ? xstrdup(image) : NULL;
	return 0;
}

static bool is_in_state(const char *path)
{
	__autofree char *folder = NULL, *real = NULL;
	struct pb_error ignored;

	if (!state_path(STATE_EVIDENCE, &folder, &ignored))
		real = realpath(folder, NULL);
	return real && path_below(path, real) && *path_below(path, real);
}

static int remove_listed(int folder)
{
	__autojson json_t *manifest = NULL;
	struct pb_error ignored;
	const char *name;
	json_t *hash;

	read_document(folder, EVIDENCE_MANIFEST, &manifest, &ignored);
	json_object_foreach(json_object_get(manifest, "files"), name, hash) {
		if (!strchr(name, '/') && strcmp(name, EVIDENCE_EVENTS) != 0 &&
		    unlinkat(folder, name, 0) && errno != ENOENT)
			return -1;
	}
	return 0;
}

/*
 * A folder that was named with --evidence may have been given other files since, which stay.  The
 * seal goes first, and the log last: until then it says whose folder this is.
 */
static int remove_files(const char *path)
{
	static const char *const names[] = {
		EVIDENCE_ENVELOPE, EVIDENCE_SESSION, EVIDENCE_CONFIG, EVIDENCE_BLOBS,
		EVIDENCE_MANIFEST, EVIDENCE_EVENTS,
	};
	__autoclose int folder = open(path, FOLDER_FLAGS | O_NOFOLLOW);

	if (folder < 0 || remove_tree(folder, EVIDENCE_ATTESTATION) || remove_listed(folder))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (remove_tree(folder, names[i]))
			return -1;
	if (is_in_state(path))
		return remove_tree(AT_FDCWD, path);
	return rmdir(path) && errno != ENOTEMPTY && errno != EBUSY ? -1 : 0;
}

/* Another session's may be under retention, or running.  @top's own log does not count. */
static int check_none_nested(char *top, struct pb_error *err)
{
	FTS *walk = fts_open((char *[]){ top, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	const FTSENT *entry;
	int ret = 0;

	if (!walk)
		return pb_fail_errno(err, "cannot list %s", top);
	while (!ret && (entry = fts_read(walk))) {
		if (entry->fts_errno && entry->fts_errno != ENOENT)
			ret = pb_fail(err, entry->fts_errno, "cannot list %s: %s", entry->fts_path,
				      strerror(entry->fts_errno));
		else if (entry->fts_level > 1 && !strcmp(entry->fts_name, EVIDENCE_EVENTS))
			ret = pb_fail(err, ENOTEMPTY, "%.*s is other evidence, %s",
				      entry->fts_parent->fts_pathlen, entry->fts_path,
				      "which must be moved or removed first");
	}
	if (!ret && errno)
		ret = pb_fail_errno(err, "cannot list %s", top);
	fts_close(walk);
	return ret;
}

int kept_remove(const char *path, const char *id, struct pb_error *err)
{
	__cleanup(kept_release) struct kept kept = {};
	int ret = kept_read(path, &kept, err);
	__autofree char *whole = NULL;
	char until[PB_UNIT_SIZE];

	if (ret)
		return ret == -ENOENT ? 0 : ret;
	if (strcmp(kept.id ?: "", id) != 0)
		return pb_fail(err, ESTALE, "%s now holds the evidence of %s", path, kept.id);
	if (kept_is_retained(&kept))
		return pb_fail(err, EPERM, "%s is Tier %u evidence, under retention until %s", path,
			       kept.tier, format_second(kept.retained_until, until));
	/* This goes with all that is in it. */
	whole = is_in_state(path) ? xstrdup(path) : path_join(path, EVIDENCE_BLOBS);
	if (check_none_nested(whole, err))
		return -err->code;
	return remove_files(path) ? pb_fail_errno(err, "cannot remove %s", path) : 0;
}

static void consider(const char *candidate, const char *digest, char **path, struct kept *best)
{
	__cleanup(kept_release) struct kept kept = {};
	struct kept other = *best;
	struct pb_error ignored;

	if (kept_read(candidate, &kept, &ignored) || !kept_is_retained(&kept) ||
	    strcmp(kept.image ?: "", digest) != 0)
		return;
	if (kept.has_claim != best->has_claim ? best->has_claim :
						kept.retained_until <= best->retained_until)
		return;
	*best = kept;
	kept = other;
	free(*path);
	*path = xstrdup(candidate);
}

int kept_find_by_image(const char *digest, char **path, struct kept *kept, struct pb_error *err)
{
	__autoclosedir DIR *listing = NULL;
	__autofree char *folder = NULL, *hidden = NULL;
	char **elsewhere = NULL;
	int ret;

	*path = NULL;
	ret = state_path(STATE_EVIDENCE, &folder, err) ?: state_path(STATE_HIDDEN, &hidden, err);
	/* state_secrets() would make that folder, and an image must go even on a full disk. */
	if (!ret && !access(hidden, F_OK))
		ret = state_secrets(&elsewhere, err);
	for (char **candidate = elsewhere; !ret && candidate && *candidate; candidate++)
		consider(*candidate, digest, path, kept);
	strings_free(elsewhere);
	if (ret)
		return ret;
	listing = opendir(folder);
	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		__autofree char *candidate = path_join(folder, entry->d_name);

		consider(candidate, digest, path, kept);
	}
	return errno && errno != ENOENT ? pb_fail_errno(err, "cannot list %s", folder) : 0;
}
