/* SPDX-License-Identifier: GPL-2.0 */
/* Archives and images, sound or not, and a store on a tmpfs to put them in.  It needs root. */
#ifndef TESTS_IMAGE_FIXTURE_H
#define TESTS_IMAGE_FIXTURE_H

#include "evidence_fixture.h"
#include "image/image.h"
#include "image/import.h"

#define STORE		"state/images"
#define store_test(fn)	cmocka_unit_test_setup_teardown(fn, store_enter, store_leave)

/**
 * struct item - an entry of a tar archive
 * @path: NULL ends a list
 * @type: its type flag; 0 for a file
 * @text: a file's contents, or a link's target
 * @mode: 0 for 0644, or 0755 for a folder
 * @uid: its owner
 * @gid: and group
 * @mtime: seconds
 * @pax: up to four records, as KEY=VALUE
 * @xattr: an attribute whose value may hold NULs
 * @value: that value
 * @len: its length
 * @size: of @text, if that is no string
 */
struct item {
	const char *path;
	char type;
	const char *text;
	unsigned int mode, uid, gid, mtime;
	const char *pax[4];
	const char *xattr;
	const void *value;
	size_t len;
	size_t size;
};

#define ITEMS(...)	((const struct item[]){ __VA_ARGS__, {} })
#define LAYERS(...)	((const struct item *const[]){ __VA_ARGS__, NULL })

int store_enter(void **state);
int store_leave(void **state);

/* It is written here, byte by byte, since libarchive would not write a bad one. */
void tar_write(const char *path, const struct item *items);
/* With an ARCHIVE_FILTER_*, in place. */
void file_compress(const char *path, int filter);
/* "sha256:HEX".  Free it. */
char *file_digest(const char *path);

/* These move a file, or put a document, in the OCI layout "oci", and give its descriptor. */
json_t *oci_add_file(const char *path);
json_t *oci_add_json(json_t *doc);
/* The descriptor of a new manifest.  @more is JSON whose keys replace the configuration's. */
json_t *oci_add_image(const struct item *const *layers, int filter, const char *more);
/* Consumes the array. */
void oci_set_index(json_t *descriptors);
/* The layout has this image alone. */
void oci_make(const struct item *const *layers, int filter, const char *more);

/* What the last import gave. */
extern struct imported last;

int try_import(const char *source, const char *name, struct pb_error *err);
void import_ok(const char *source, const char *name);
/* It fails so, and the store is as it was. */
void import_refused(const struct import_request *request, int code, const char *text);
/* The index, and every path in the store.  Free it. */
char *store_snapshot(void);
/* Consumes @before. */
void expect_store(char *before);

/* Puts an overlay of the image at "root", in the place of any other. */
void image_mount(const char *reference);
/* Every path below @folder, sorted, with spaces between and a slash after a folder.  Free it. */
char *tree_list(const char *folder);
void expect_tree(const char *folder, const char *wanted);

#endif /* TESTS_IMAGE_FIXTURE_H */
