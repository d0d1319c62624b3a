// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "evidence/digest.h"
#include "image/store.h"
#include "image_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"

#define BLOCK	512

struct imported last;

static const char zeros[2 * BLOCK];
static int top;

/* The scratch folder is a tmpfs of its own, so nothing here waits for a disk. */
int store_enter(void **state)
{
	__autofree char *folder = NULL;
	struct pb_error err;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL)) {
		perror("these tests need root");
		return -1;
	}
	if (folder_enter(state) || libarchive_load(&err))
		return -1;
	top = open(".", O_PATH | O_CLOEXEC);
	return mkdir("t", 0700) || mount("tmpfs", "t", "tmpfs", 0, NULL) || chdir("t") ||
	       mkdir("state", 0700) || mount("tmpfs", "state", "tmpfs", 0, NULL) ||
	       mkdir("root", 0700) || mkdir("empty", 0700) || setenv("PBOX_STATE", "state", 1) ||
	       store_make(&err) ? -1 : 0;
}

int store_leave(void **state)
{
	return fchdir(top) ?: close(top) ?: umount2("t", MNT_DETACH) ?: folder_leave(state);
}

static void put_entry(FILE *out, const struct item *item, const char *data, size_t size)
{
	bool is_link = item->type == '1' || item->type == '2';
	char header[BLOCK] = "";
	unsigned int sum = 0;

	snprintf(header, 100, "%s", item->path);
	snprintf(header + 100, 48, "%07o %07o %07o %011zo %011o",
		 (item->mode ?: item->type == '5' ? 0755 : 0644) & 07777, item->uid & 07777777,
		 item->gid & 07777777, size & 077777777777, item->mtime);
	memset(header + 148, ' ', 8);
	header[156] = item->type ?: '0';
	snprintf(header + 157, 100, "%s", is_link ? item->text : "");
	memcpy(header + 257, "ustar\00000", 8);
	for (size_t i = 0; i < BLOCK; i++)
		sum += (unsigned char)header[i];
	snprintf(header + 148, 8, "%06o", sum);
	fwrite(header, BLOCK, 1, out);
	fwrite(data, size, 1, out);
	fwrite(zeros, -size % BLOCK, 1, out);
}

/* Its length is given in five digits, whatever it is. */
static void put_record(FILE *out, const char *start, const char *key, const void *value, size_t len)
{
	fprintf(out, "%05zu %s%s=", strlen(start) + strlen(key) + len + 8, start, key);
	fwrite(value, len, 1, out);
	fputc('\n', out);
}

static void put_item(FILE *out, const struct item *item)
{
	const char *text = !item->type && item->text ? item->text : "";
	__autofree char *records = NULL;
	size_t size;
	FILE *pax = open_memstream(&records, &size);

	if (strlen(item->path) >= 100)
		put_record(pax, "", "path", item->path, strlen(item->path));
	if (item->xattr)
		put_record(pax, "SCHILY.xattr.", item->xattr, item->value, item->len);
	for (size_t i = 0; i < ARRAY_SIZE(item->pax) && item->pax[i]; i++)
		fprintf(pax, "%05zu %s\n", strlen(item->pax[i]) + 7, item->pax[i]);
	fclose(pax);
	if (size)
		put_entry(out, &(struct item){ .path = "pax", .type = 'x' }, records, size);
	put_entry(out, item, text, item->size ?: strlen(text));
}

void tar_write(const char *path, const struct item *items)
{
	FILE *out = fopen(path, "we");

	assert_non_null(out);
	for (; items->path; items++)
		put_item(out, items);
	fwrite(zeros, 2, BLOCK, out);
	assert_int_equal(fclose(out), 0);
}

void file_compress(const char *path, int filter)
{
	struct archive_entry *entry = la.entry_new();
	struct archive *out = la.write_new();
	size_t size;
	__autofree char *data = folder_get(path, &size);
	__autoclose int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	la.entry_set_filetype(entry, AE_IFREG);
	assert_int_equal(la.write_add_filter(out, filter), ARCHIVE_OK);
	la.write_set_options(out, "compression-level=1");
	assert_int_equal(la.write_set_format_raw(out) ?: la.write_open_fd(out, fd) ?:
			 la.write_header(out, entry), ARCHIVE_OK);
	assert_int_equal(la.write_data(out, data, size), size);
	assert_int_equal(la.write_free(out), ARCHIVE_OK);
	la.entry_free(entry);
}

char *file_digest(const char *path)
{
	char hex[SHA256_HEX_SIZE];
	struct pb_error err;
	size_t size;
	__autofree char *data = folder_get(path, &size);

	expect_ok(digest_of(data, size, hex, &err), &err);
	return xasprintf(IMAGE_DIGEST_PREFIX "%s", hex);
}

json_t *oci_add_file(const char *path)
{
	__autofree char *digest = file_digest(path);
	__autofree char *blob = xasprintf("oci/blobs/sha256/%s", image_digest_hex(digest));
	struct stat st;

	folder_put_text(blob, "");
	assert_int_equal(stat(path, &st) ?: rename(path, blob), 0);
	return json_pack("{ss,sI}", "digest", digest, "size", (json_int_t)st.st_size);
}

json_t *oci_add_json(json_t *doc)
{
	assert_int_equal(json_dump_file(doc, "document", 0), 0);
	json_decref(doc);
	return oci_add_file("document");
}

json_t *oci_add_image(const struct item *const *layers, int filter, const char *more)
{
	json_t *diff_ids = json_array(), *descriptors = json_array(), *config;

	for (; *layers; layers++) {
		__autofree char *diff_id = NULL;

		tar_write("layer", *layers);
		diff_id = file_digest("layer");
		xjson_append(diff_ids, json_string(diff_id));
		if (filter)
			file_compress("layer", filter);
		xjson_append(descriptors, oci_add_file("layer"));
	}
	config = json_pack("{ss,ss,s{ss,so}}", "architecture", "amd64", "os", "linux", "rootfs",
			   "type", "layers", "diff_ids", diff_ids);
	assert_int_equal(json_object_update_new(config, json_loads(more ?: "{}", 0, NULL)), 0);
	return oci_add_json(json_pack("{si,so,so}", "schemaVersion", 2, "config",
				      oci_add_json(config), "layers", descriptors));
}

void oci_set_index(json_t *descriptors)
{
	__autojson json_t *index = json_pack("{si,so}", "schemaVersion", 2, "manifests",
					     descriptors);

	folder_put_text("oci/oci-layout", "{\"imageLayoutVersion\":\"1.0.0\"}");
	assert_int_equal(json_dump_file(index, "oci/index.json", 0), 0);
}

void oci_make(const struct item *const *layers, int filter, const char *more)
{
	oci_set_index(json_pack("[o]", oci_add_image(layers, filter, more)));
}

int try_import(const char *source, const char *name, struct pb_error *err)
{
	return image_import(&(struct import_request){ .source = source, .name = name }, &last, err);
}

void import_ok(const char *source, const char *name)
{
	struct pb_error err;

	expect_ok(try_import(source, name, &err), &err);
}

char *store_snapshot(void)
{
	__autofree char *index = read_file(AT_FDCWD, STORE "/" STORE_INDEX, SIZE_MAX);
	__autofree char *tree = tree_list(STORE);

	return xasprintf("%s\n%s", index ?: "", tree);
}

void expect_store(char *before)
{
	__autofree char *now = store_snapshot();

	assert_string_equal(now, before);
	free(before);
}

void import_refused(const struct import_request *request, int code, const char *text)
{
	char *before = store_snapshot();
	struct pb_error err;

	expect_error(image_import(request, &last, &err), &err, code, text);
	expect_store(before);
}

void image_mount(const char *reference)
{
	__cleanup(image_close) struct image image = {};
	char options[4096] = "lowerdir=", *end = options + strlen(options);
	struct pb_error err;

	umount("root");
	expect_ok(image_open(reference, &image, &err), &err);
	for (char **layer = image.layers; *layer; layer++)
		end = stpcpy(stpcpy(end, *layer), ":");
	strcpy(end, "empty");
	assert_int_equal(mount("overlay", "root", "overlay", 0, options), 0);
}

static void list_below(FILE *out, const char *folder, size_t skip)
{
	struct dirent **names;
	int count = scandir(folder, &names, NULL, alphasort);

	assert_true(count >= 0);
	for (int i = 0; i < count; i++) {
		__autofree struct dirent *entry = names[i];
		__autofree char *path = path_join(folder, entry->d_name);

		if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		fprintf(out, "%s%s%s", ftell(out) ? " " : "", path + skip,
			entry->d_type == DT_DIR ? "/" : "");
		if (entry->d_type == DT_DIR)
			list_below(out, path, skip);
	}
	free(names);
}

char *tree_list(const char *folder)
{
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	list_below(out, folder, strlen(folder) + 1);
	fclose(out);
	return text;
}

void expect_tree(const char *folder, const char *wanted)
{
	__autofree char *found = tree_list(folder);

	assert_string_equal(found, wanted);
}
