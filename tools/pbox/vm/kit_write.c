// SPDX-License-Identifier: GPL-2.0
/* Writing the kernel and the initramfs. */
#include <asm/bootparam.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "evidence/evidence.h"
#include "evidence/io.h"
#include "image/stream.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "vm/kit.h"

#define SECTOR			512
/* The boot protocol that first told where the compressed kernel lies. */
#define PROTOCOL_PAYLOAD	0x208
#define VERSION_MAX		256

/**
 * struct cpio - an archive in the format "newc", which has no time, owner or inode of the host's
 * @fd: where it goes
 * @digest: of that
 * @size: so far
 * @members: likewise
 * @error: the first errno
 */
struct cpio {
	int fd;
	struct digest digest;
	uint64_t size;
	unsigned int members;
	int error;
};

static int open_blob(const char *path, struct blob *blob, struct pb_error *err)
{
	struct stat st;

	*blob = (struct blob) { .fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) };
	if (blob->fd < 0 || fstat(blob->fd, &st))
		return pb_fail_errno(err, "cannot open it");
	if (!S_ISREG(st.st_mode) || st.st_size > KIT_FILE_MAX)
		return pb_fail(err, EINVAL, "it is not a file of at most %u MiB",
			       KIT_FILE_MAX >> 20);
	blob->size = st.st_size;
	return 0;
}

static void close_blob(struct blob *blob)
{
	close_fd(&blob->fd);
}

static int decompress(const struct blob *blob, int out, char hex[SHA256_HEX_SIZE],
		      struct pb_error *err)
{
	struct budget budget = { .max_bytes = KIT_FILE_MAX };
	uint64_t progress = 0;
	__autostream struct stream *stream = stream_open(blob, &budget, &progress);
	const void *data;
	ssize_t got;

	if (libarchive_load(err))
		return -err->code;
	while ((got = stream_next(stream, &data, err)) > 0) {
		if (io_write(out, data, got))
			return pb_fail_errno(err, "cannot write it out");
	}
	return got ?: stream_finish(stream, hex, err);
}

/* Narrows @blob to the compressed kernel, and notes the version, which names the package. */
static int find_payload(struct blob *blob, json_t *facts, struct pb_error *err)
{
	char version[VERSION_MAX + 1] = "";
	struct setup_header head;
	uint8_t first = 0;
	uint64_t start;

	if (pread(blob->fd, &head, sizeof(head), offsetof(struct boot_params, hdr)) !=
	    sizeof(head) || memcmp(&head.header, "HdrS", 4) != 0 || head.version < PROTOCOL_PAYLOAD)
		return pb_fail(err, ENOEXEC, "it is not a bzImage");
	start = ((head.setup_sects ?: 4) + 1ULL) * SECTOR + head.payload_offset;
	if (head.payload_length <= sizeof(uint32_t) || start + head.payload_length > blob->size ||
	    pread(blob->fd, &first, 1, start) != 1)
		return pb_fail(err, ENOEXEC, "it is truncated");
	if (head.kernel_version &&
	    pread(blob->fd, version, VERSION_MAX, head.kernel_version + SECTOR) > 0)
		xjson_set(facts, "version", evidence_text(version, strlen(version)));
	/* The size comes last.  That is part of gzip's format, and of no other. */
	blob->offset = start;
	blob->size = head.payload_length - (first == 0x1f ? 0 : sizeof(uint32_t));
	if (!blob_is_compressed(blob))
		return pb_fail(err, ENOEXEC, "it is not compressed by gzip, bzip2, xz or zstd");
	return 0;
}

static int check_entry(int out, struct pb_error *err)
{
	struct kit_bytes file = { .len = lseek(out, 0, SEEK_CUR) };
	bool found;

	file.data = mmap(NULL, file.len, PROT_READ, MAP_PRIVATE, out, 0);
	if (file.data == MAP_FAILED)
		return pb_fail_errno(err, "cannot read it back");
	found = kit_has_pvh_entry(&file);
	munmap(file.data, file.len);
	return found ? 0 : pb_fail(err, ENOEXEC, "it lacks CONFIG_PVH; name another with --kernel");
}

int kit_write_kernel(const void *arg, int out, json_t *facts, struct pb_error *err)
{
	__cleanup(close_blob) struct blob blob;
	char hex[SHA256_HEX_SIZE];
	const char *image = arg;

	if (open_blob(image, &blob, err) || find_payload(&blob, facts, err) ||
	    decompress(&blob, out, hex, err) || check_entry(out, err))
		return pb_context(err, "%s", image);
	xjson_set(facts, "sha256", json_string(hex));
	return 0;
}

static void put(struct cpio *cpio, const void *data, size_t len)
{
	if (!cpio->error && io_write(cpio->fd, data, len))
		cpio->error = errno;
	digest_add(&cpio->digest, data, len);
	cpio->size += len;
}

static void put_padded(struct cpio *cpio, const void *data, size_t len)
{
	put(cpio, data, len);
	put(cpio, "\0\0\0", -cpio->size % 4);
}

static void put_member(struct cpio *cpio, const char *name, mode_t mode, const void *data,
		       size_t len)
{
	/* Inode, mode, owner, group, links, time, size, two devices, the name's size, checksum. */
	__autofree char *head = xasprintf("070701%08X%08X%016X%08X%08X%08zX%032X%08zX%08X%s",
					  ++cpio->members, mode, 0, 1, 0, len, 0, strlen(name) + 1,
					  0, name);

	put_padded(cpio, head, strlen(head) + 1);
	put_padded(cpio, data, len);
}

/* The names are sorted, so a folder is new unless the name before lies in it. */
static void put_folders(struct cpio *cpio, const char *name, const char *before)
{
	for (const char *end = strchr(name, '/'); end; end = strchr(end + 1, '/')) {
		__autofree char *folder = must(strndup(name, end - name));

		if (!path_below(before, folder))
			put_member(cpio, folder, S_IFDIR | 0755, "", 0);
	}
}

static int load(const struct kit_file *file, const char *release, struct kit_bytes *bytes,
		struct pb_error *err)
{
	__cleanup(close_blob) struct blob blob;
	__autoclose int plain = -1;
	char hex[SHA256_HEX_SIZE];

	if (open_blob(file->source, &blob, err))
		return -err->code;
	if (blob_is_compressed(&blob)) {
		plain = memfd_create("module", MFD_CLOEXEC);
		if (plain < 0)
			return pb_fail_errno(err, "cannot make a file in memory");
		if (decompress(&blob, plain, hex, err))
			return -err->code;
		lseek(plain, 0, SEEK_SET);
	}
	bytes->data = read_all(plain < 0 ? blob.fd : plain, KIT_FILE_MAX, &bytes->len);
	if (!bytes->data)
		return pb_fail_errno(err, "cannot read it");
	if (file->form == KIT_TRIMMED_MODULE)
		return kit_trim_module(bytes, release, err);
	return file->form == KIT_TRIMMED_PROGRAM ? kit_trim_program(bytes, err) : 0;
}

static int put_file(struct cpio *cpio, const struct kit_file *file, const char *release,
		    json_t *hashes, struct pb_error *err)
{
	bool is_module = file->form == KIT_MODULE || file->form == KIT_TRIMMED_MODULE;
	__autofree char *path = xasprintf("/%s", file->name);
	struct kit_bytes bytes = {};
	char hex[SHA256_HEX_SIZE];
	int ret = load(file, release, &bytes, err) ?: digest_of(bytes.data, bytes.len, hex, err);

	if (!ret) {
		put_member(cpio, file->name, S_IFREG | (is_module ? 0644 : 0755), bytes.data,
			   bytes.len);
		xjson_set(hashes, path, json_string(hex));
	}
	free(bytes.data);
	return ret ? pb_context(err, "%s", file->source) : 0;
}

int kit_write_initramfs(const void *arg, int out, json_t *facts, struct pb_error *err)
{
	const struct kit_plan *plan = arg;
	json_t *hashes = json_object();
	struct cpio cpio = { .fd = out };
	char hex[SHA256_HEX_SIZE];
	int ret = 0;

	xjson_set(facts, "files", hashes);
	for (size_t i = 0; !ret && i < plan->count; i++) {
		put_folders(&cpio, plan->files[i].name, i ? plan->files[i - 1].name : "");
		ret = put_file(&cpio, &plan->files[i], plan->release, hashes, err);
	}
	put_member(&cpio, "TRAILER!!!", 0, "", 0);
	if (!ret && cpio.error)
		ret = pb_fail(err, cpio.error, "cannot write the initramfs: %s",
			      strerror(cpio.error));
	ret = ret ?: digest_finish(&cpio.digest, hex, err);
	digest_release(&cpio.digest);
	if (!ret)
		xjson_set(facts, "sha256", json_string(hex));
	return ret;
}
