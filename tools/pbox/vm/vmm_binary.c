// SPDX-License-Identifier: GPL-2.0
/* Which VMM a program is, and its hash. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "evidence/digest.h"
#include "evidence/io.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/stored.h"
#include "vm/vmm.h"

#define CACHE_FORMAT	1
/* A smaller program is quickly hashed, and may be a script whose version is another's. */
#define CACHE_SIZE_MIN	(1 << 20)
/* Seconds.  A file that changed more lately could change again, and keep its times. */
#define CACHE_AGE_MIN	2
#define VERSION_MAX	200
#define VERSION_LIMIT	(60 * NSEC_PER_SEC)

static const struct vmm_backend *const backends[] = {
	&vmm_qemu, &vmm_firecracker, &vmm_cloud_hypervisor, NULL
};

static int locate(const char *wanted, char **path, struct pb_error *err)
{
	const struct vmm_backend *const *kind = backends;
	__autofree char *found = NULL;

	while (*kind && strcmp((*kind)->name, wanted) != 0)
		kind++;
	if (strchr(wanted, '/'))
		found = xstrdup(wanted);
	else
		found = find_program(*kind ? (*kind)->program : wanted);
	if (!found && *kind)
		return pb_fail(err, ENOENT, "%s is missing; %s", (*kind)->program, (*kind)->advice);
	if (!found)
		return pb_fail(err, ENOENT, "--vmm: no program '%s'; %s", wanted,
			       "give qemu, firecracker, cloud-hypervisor or a path");
	*path = realpath(found, NULL);
	return *path ? 0 : pb_fail_errno(err, "--vmm: cannot find %s", found);
}

static int ask_version(struct loop *loop, struct vmm_binary *binary, struct pb_error *err)
{
	const char *const argv[] = { binary->path, "--version", NULL };
	__autoclose int output = memfd_create("version", MFD_CLOEXEC);
	char text[VERSION_MAX + 1] = "";
	struct child child = {};

	if (output < 0)
		return pb_fail_errno(err, "cannot make a file in memory");
	if (loop_spawn(loop, &child, argv, (int[]){ -1, output, -1 }, 3, err))
		return pb_context(err, "--vmm");
	if (!loop_wait_child(loop, &child, VERSION_LIMIT) || child.status ||
	    pread(output, text, VERSION_MAX, 0) < 0)
		return pb_fail(err, ENOEXEC, "--vmm: '%s --version' fails; %s", binary->path,
			       "name QEMU, Firecracker or Cloud Hypervisor");
	binary->version = must(strndup(text, strcspn(text, "\n")));
	return 0;
}

static int hash(int fd, struct vmm_binary *binary, struct pb_error *err)
{
	__cleanup(digest_release) struct digest digest = {};
	char data[64 << 10];
	ssize_t len;

	while ((len = io_read(fd, data, sizeof(data))) > 0)
		digest_add(&digest, data, len);
	if (len < 0)
		return pb_fail_errno(err, "cannot read %s", binary->path);
	return digest_finish(&digest, binary->sha256, err);
}

/* Any write moves the change time, which no call can set back. */
static char *stamp_of(const struct stat *st)
{
	return xasprintf("%ju:%ju:%jd:%jd.%09ld:%jd.%09ld", (uintmax_t)st->st_dev,
			 (uintmax_t)st->st_ino, (intmax_t)st->st_size,
			 (intmax_t)st->st_mtim.tv_sec, st->st_mtim.tv_nsec,
			 (intmax_t)st->st_ctim.tv_sec, st->st_ctim.tv_nsec);
}

static bool recall(int cache, const char *entry, const char *stamp, struct vmm_binary *binary)
{
	__autojson json_t *doc = NULL;
	const char *then, *sha256;
	struct pb_error ignored;
	json_t *version;

	if (cache < 0 || stored_read(cache, entry, CACHE_FORMAT, &doc, &ignored) ||
	    json_unpack(doc, "{ss,ss,so}", "stamp", &then, "sha256", &sha256,
			"version", &version) ||
	    strcmp(then, stamp) != 0 || !is_sha256_hex(sha256))
		return false;
	memcpy(binary->sha256, sha256, SHA256_HEX_SIZE);
	binary->version = stored_text(version);
	return binary->version;
}

int vmm_binary_check(const struct vmm_binary *binary, struct pb_error *err)
{
	struct stat st;
	__autofree char *now = stat(binary->path, &st) ? NULL : stamp_of(&st);

	if (!now || strcmp(binary->stamp, now) != 0)
		return pb_fail(err, ESTALE, "%s changed after it was hashed; try again",
			       binary->path);
	return 0;
}

static int examine(struct loop *loop, int cache, struct vmm_binary *binary, struct pb_error *err)
{
	__autoclose int fd = open(binary->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char entry[SHA256_HEX_SIZE];
	time_t began = time(NULL);
	struct pb_error ignored;
	struct stat st;

	if (fd < 0 || fstat(fd, &st))
		return pb_fail_errno(err, "--vmm: cannot open %s", binary->path);
	if (!S_ISREG(st.st_mode))
		return pb_fail(err, ENOEXEC, "--vmm: %s is not a program", binary->path);
	if (digest_of(binary->path, strlen(binary->path), entry, err))
		return -err->code;
	binary->stamp = stamp_of(&st);
	if (recall(cache, entry, binary->stamp, binary))
		return 0;

	if (ask_version(loop, binary, err) || hash(fd, binary, err) ||
	    vmm_binary_check(binary, err))
		return -err->code;
	if (cache >= 0 && st.st_size >= CACHE_SIZE_MIN && st.st_ctime < began - CACHE_AGE_MIN)
		stored_write(cache, entry,
			     json_pack("{si,ss,ss,so}", "format", CACHE_FORMAT,
				       "stamp", binary->stamp, "sha256", binary->sha256,
				       "version", stored_string(binary->version)), &ignored);
	return 0;
}

static int recognise(struct vmm_binary *binary, struct pb_error *err)
{
	for (const struct vmm_backend *const *kind = backends; *kind; kind++) {
		if (!strncmp(binary->version, (*kind)->banner, strlen((*kind)->banner))) {
			binary->backend = *kind;
			return 0;
		}
	}
	return pb_fail(err, ENOEXEC, "--vmm: %s says that it is '%s'; %s", binary->path,
		       binary->version, "name QEMU, Firecracker or Cloud Hypervisor");
}

int vmm_binary_find(struct loop *loop, const char *wanted, int cache, struct vmm_binary *binary,
		    struct pb_error *err)
{
	return locate(wanted, &binary->path, err) ?: examine(loop, cache, binary, err) ?:
	       recognise(binary, err);
}

int vmm_binary_ask(struct loop *loop, const char *wanted, struct vmm_binary *binary,
		   struct pb_error *err)
{
	return locate(wanted, &binary->path, err) ?: ask_version(loop, binary, err) ?:
	       recognise(binary, err);
}

void vmm_binary_free(struct vmm_binary *binary)
{
	free(binary->path);
	free(binary->version);
	free(binary->stamp);
}
