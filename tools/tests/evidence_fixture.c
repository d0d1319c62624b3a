// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/io.h"
#include "evidence_fixture.h"
#include "listing.h"

struct signing_key *folder_key;

static char *scratch;
static int top;

int folder_enter(void **state)
{
	struct pb_error err;

	top = open(".", O_PATH | O_CLOEXEC);
	if (asprintf(&scratch, "%s/pbox-test-XXXXXX", getenv("TMPDIR") ?: "/tmp") < 0 ||
	    !mkdtemp(scratch) || chdir(scratch))
		return -1;
	return key_create("key.pem", &folder_key, &err);
}

int folder_leave(void **state)
{
	key_close(folder_key);
	if (fchdir(top))
		return -1;
	folder_remove(scratch);
	free(scratch);
	return close(top);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

void folder_remove(const char *path)
{
	assert_int_equal(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

void folder_put(const char *path, const void *data, size_t len)
{
	int fd __autoclose = -1;

	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		char *parent __autofree = strndup(path, slash - path);

		mkdir(parent, 0755);
	}
	/* Truncating to nothing first would make ext4 wait for the disk. */
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	assert_true(fd >= 0);
	assert_int_equal(io_write(fd, data, len), 0);
	assert_int_equal(ftruncate(fd, len), 0);
}

void folder_put_text(const char *path, const char *text)
{
	folder_put(path, text, strlen(text));
}

char *folder_get(const char *path, size_t *len)
{
	int fd __autoclose = open(path, O_RDONLY | O_CLOEXEC);
	struct stat st;
	char *data;

	assert_int_equal(fstat(fd, &st), 0);
	data = calloc(1, st.st_size + 1);
	assert_int_equal(io_read(fd, data, st.st_size), st.st_size);
	if (len)
		*len = st.st_size;
	return data;
}

int folder_entries(const char *path)
{
	DIR *dir __autoclosedir = open_listing(AT_FDCWD, path);
	int count = 0;

	while (dir && next_entry(dir))
		count++;
	return dir ? count : -1;
}

int folder_seal(struct evidence *ev, struct pb_error *err)
{
	struct guarantees guarantees = {};
	const struct evidence_session session = {
		.id = "test",
		.logical = true,
		.measured_unix = 1800000000,
		.valid_through_unix = 1900000000,
		.guarantees = &guarantees,
	};

	guarantee_set(&guarantees, GUARANTEE_NO_LOST_EVENTS, true, "none was lost");
	return evidence_seal(ev, &session, folder_key, err);
}

void folder_make_evidence(const char *path)
{
	char hash[SHA256_HEX_SIZE];
	struct evidence *ev;
	struct pb_error err;

	expect_ok(evidence_create(path, &ev, &err), &err);
	expect_ok(evidence_append(ev, "start", json_object(), &err), &err);
	expect_ok(evidence_put_blob(ev, "abc", 3, hash, &err), &err);
	expect_ok(evidence_append(ev, "output", json_pack("{s:s}", "blob", hash), &err), &err);
	expect_ok(evidence_append(ev, "exit", json_pack("{s:i}", "status", 0), &err), &err);
	expect_ok(evidence_write(ev, "config.json", json_pack("{s:i}", "tier", 0), &err), &err);
	expect_ok(folder_seal(ev, &err), &err);
	evidence_close(ev);
}

int folder_verify(const char *path, struct pb_error *err)
{
	struct verified result __cleanup(verified_release) = {};

	return evidence_verify(path, &(struct signers){ key_public(folder_key), 1 }, &result, err);
}

void expect_ok(int ret, const struct pb_error *err)
{
	if (ret)
		fail_msg("failed with %d: %s", ret, err->text);
}

void expect_error(int ret, const struct pb_error *err, int code, const char *text)
{
	if (ret != -code || !strstr(err->text, text))
		fail_msg("expected %d \"%s\", got %d \"%s\"", -code, text, ret,
			 ret ? err->text : "");
}

void expect_json(json_t *value, const char *canonical)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	char *got __autofree = NULL;
	struct pb_error err;

	expect_ok(jcs_encode(value, &text, &err), &err);
	json_decref(value);
	got = strndup(text.data, text.len);
	assert_string_equal(got, canonical);
	assert_int_equal(text.len, strlen(canonical));
}

/* Marsaglia's xorshift. */
uint64_t seeded_next(uint64_t *state)
{
	*state ^= *state << 13;
	*state ^= *state >> 7;
	*state ^= *state << 17;
	return *state;
}
