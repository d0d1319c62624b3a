// SPDX-License-Identifier: GPL-2.0
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "changes/patch.h"
#include "evidence/digest.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "text.h"

#define GIT_FILE	0100644
#define GIT_PROGRAM	0100755
#define GIT_SYMLINK	0120000
#define GIT_ID_SIZE	(2 * SHA_DIGEST_LENGTH + 1)

/* One side of a file's patch.  A @mode of 0 is no file. */
struct side {
	unsigned int mode;
	struct bytes contents;
};

static void bytes_free(struct bytes *bytes)
{
	free(bytes->data);
}

static void side_free(struct side *side)
{
	bytes_free(&side->contents);
}

static unsigned int git_mode(const struct node *node)
{
	if (node_exists(node) && S_ISREG(node->st.st_mode))
		return node->st.st_mode & 0100 ? GIT_PROGRAM : GIT_FILE;
	return node_exists(node) && S_ISLNK(node->st.st_mode) ? GIT_SYMLINK : 0;
}

static int side_read(struct side *side, const struct node *node)
{
	__autoclose int fd = -1;

	if (!side->mode)
		return 0;
	if (side->mode == GIT_SYMLINK) {
		side->contents.data = node_target(node);
		side->contents.len = side->contents.data ? strlen(side->contents.data) : 0;
	} else if (node->st.st_size > PATCH_FILE_MAX) {
		errno = EFBIG;
	} else {
		fd = node_reopen(node);
		if (fd >= 0)
			side->contents.data = read_all(fd, PATCH_FILE_MAX, &side->contents.len);
	}
	return side->contents.data ? 0 : -1;
}

static int blob_id(const struct side *side, char id[GIT_ID_SIZE])
{
	__autofree char *header = xasprintf("blob %zu", side->contents.len);
	uint8_t hash[SHA_DIGEST_LENGTH] = {};
	EVP_MD_CTX *ctx = must(EVP_MD_CTX_new());
	bool done = !side->mode ||
		    (EVP_DigestInit_ex(ctx, EVP_sha1(), NULL) &&
		     EVP_DigestUpdate(ctx, header, strlen(header) + 1) &&
		     EVP_DigestUpdate(ctx, side->contents.data, side->contents.len) &&
		     EVP_DigestFinal_ex(ctx, hash, NULL));

	EVP_MD_CTX_free(ctx);
	hex_encode(id, hash, sizeof(hash));
	return done ? 0 : -1;
}

/* Quoted as in C, unless each byte is plain. */
static void put_name(FILE *out, const char *before, const char *name, const char *after)
{
	bool quoted = false;

	for (const unsigned char *c = (const unsigned char *)name; *c; c++)
		quoted |= *c <= ' ' || *c > '~' || *c == '"' || *c == '\\';
	fprintf(out, "%s%s", quoted ? "\"" : "", before);
	for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
		if (*c < ' ' || *c > '~')
			fprintf(out, "\\%03o", *c);
		else
			fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
	}
	fprintf(out, "%s%s", quoted ? "\"" : "", after);
}

static void put_header(FILE *out, const char *name, unsigned int before, unsigned int now)
{
	fputs("diff --git ", out);
	put_name(out, "a/", name, " ");
	put_name(out, "b/", name, "\n");
	if (!before)
		fprintf(out, "new file mode %o\n", now);
	else if (!now)
		fprintf(out, "deleted file mode %o\n", before);
	else if (before != now)
		fprintf(out, "old mode %o\nnew mode %o\n", before, now);
}

static void put_label(FILE *out, const char *mark, const char *prefix, const char *name,
		      const struct side *side)
{
	fputs(mark, out);
	if (side->mode)
		put_name(out, prefix, name, "\n");
	else
		fputs("/dev/null\n", out);
}

static void put_lines(FILE *out, const struct bytes *hunks)
{
	const char *end = hunks->data + hunks->len;

	for (const char *line = hunks->data, *next; line < end; line = next) {
		next = memchr(line, '\n', end - line);
		next = next ? next + 1 : end;
		if (pb_text_plain(line, next - line)) {
			fwrite(line, 1, next - line, out);
		} else {
			pb_put_escaped(out, line, next - line - 1);
			fputc('\n', out);
		}
	}
}

static bool has_nul(const struct bytes *bytes)
{
	return bytes->len && memchr(bytes->data, 0, bytes->len);
}

/* The two sides are of one type, and their contents differ unless one is no file. */
static int put_file(struct patch *patch, const char *name, const struct side *before,
		    const struct side *now, struct pb_error *err)
{
	__cleanup(bytes_free) struct bytes hunks = {};
	bool binary = has_nul(&before->contents) || has_nul(&now->contents);
	char ids[2][GIT_ID_SIZE];
	FILE *out = patch->out;

	if (!binary && (before->contents.len || now->contents.len)) {
		int ret = hunks_of_text(&before->contents, &now->contents, &hunks, err);

		if (ret && ret != -ETIME)
			return ret;
		binary = ret || !(patch->for_eyes || pb_text_plain(hunks.data, hunks.len));
	}
	if (blob_id(before, ids[0]) || blob_id(now, ids[1]))
		return pb_fail(err, ENOMEM, "OpenSSL cannot compute SHA-1");
	put_header(out, name, before->mode, now->mode);
	fprintf(out, "index %s..%s", ids[0], ids[1]);
	if (before->mode == now->mode)
		fprintf(out, " %o", now->mode);
	fputc('\n', out);
	if (binary) {
		fputs("GIT binary patch\n", out);
		return hunk_put_literal(out, &now->contents, err) ?:
		       hunk_put_literal(out, &before->contents, err);
	}
	if (hunks.len) {
		put_label(out, "--- ", "a/", name, before);
		put_label(out, "+++ ", "b/", name, now);
		put_lines(out, &hunks);
	}
	return 0;
}

/* Whether git takes @part for @name, as NTFS would.  It splits a path at backslashes too. */
static bool is_spelling_of(const char *part, const char *name)
{
	size_t len = strlen(name);

	return !strncasecmp(part, name, len) &&
	       strchr("/\\:", part[len + strspn(part + len, ". ")]);
}

/* The length of the part of @name that git refuses, and with it the whole patch; or 0. */
static size_t refused_by_git(const char *name, bool symlink)
{
	for (const char *part = name; *part; part++) {
		if (part != name && part[-1] != '/' && part[-1] != '\\')
			continue;
		if (is_spelling_of(part, ".git") || is_spelling_of(part, "git~1") ||
		    (symlink && (is_spelling_of(part, ".gitmodules") ||
				 !strncasecmp(part, "gitmod~", strlen("gitmod~")))))
			return part - name + strcspn(part, "/");
	}
	return 0;
}

/* One line for the topmost such name that was changed, and none for what it holds. */
static void omit_git(struct patch *patch, const struct change *change, const char *name, size_t len)
{
	size_t top_len = strlen(change->path) - strlen(name + len);
	__autofree char *top = must(strndup(change->path, top_len));

	if (!patch->refused || strcmp(top, patch->refused) != 0)
		patch->omit(top, "git applies no patch to its own files", false, patch->arg);
	free(patch->refused);
	patch->refused = xstrdup(top);
}

static int unreadable(struct patch *patch, const struct change *change, struct pb_error *err)
{
	__autofree char *reason = NULL;

	if (errno != EFBIG)
		return pb_fail_errno(err, "cannot read %s", change->path);
	reason = xasprintf("it has more than %d MiB; see 'pbox export'", PATCH_FILE_MAX >> 20);
	patch->omit(change->path, reason, true, patch->arg);
	return 0;
}

static int put_change(struct patch *patch, const struct change *change, const char *name,
		      struct pb_error *err)
{
	__cleanup(side_free) struct side before = { .mode = git_mode(&change->before) };
	__cleanup(side_free) struct side now = { .mode = git_mode(&change->now) };
	const struct side none = {};
	int differ = 1;

	if (S_ISREG(before.mode) && S_ISREG(now.mode))
		differ = node_contents_differ(&change->before, &change->now);
	if (differ < 0 ||
	    (differ && (side_read(&before, &change->before) || side_read(&now, &change->now))))
		return unreadable(patch, change, err);
	if (S_ISLNK(before.mode) && S_ISLNK(now.mode))
		differ = strcmp(before.contents.data, now.contents.data) != 0;

	if (!differ) {
		if (before.mode != now.mode)
			put_header(patch->out, name, before.mode, now.mode);
		return 0;
	}
	if (before.mode && now.mode && S_ISLNK(before.mode) != S_ISLNK(now.mode))
		return put_file(patch, name, &before, &none, err) ?:
		       put_file(patch, name, &none, &now, err);
	return put_file(patch, name, &before, &now, err);
}

int patch_add(struct patch *patch, const struct change *change, const char *name,
	      struct pb_error *err)
{
	unsigned int before = git_mode(&change->before), now = git_mode(&change->now);
	size_t refused = refused_by_git(name, S_ISLNK(before) || S_ISLNK(now));

	if (refused) {
		omit_git(patch, change, name, refused);
		return 0;
	}
	if (!now && node_exists(&change->now) && !node_is_folder(&change->now))
		patch->omit(change->path, "a patch holds only files and symlinks", false,
			    patch->arg);
	if ((before || now) && put_change(patch, change, name, err))
		return -err->code;
	return ferror(patch->out) ? pb_fail_errno(err, "cannot write the patch") : 0;
}
