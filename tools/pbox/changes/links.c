// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stddef.h>
#include <string.h>

#include "changes/links.h"
#include "evidence/digest.h"
#include "session/alloc.h"
#include "session/fs.h"

#define INDEX_FOLDER	"index"
#define ORIGIN_MAGIC	0xfb

/* An entry's name is this, in hex: the lower file's handle, as overlayfs stores it. */
struct origin {
	uint8_t version, magic, len, flags, type, uuid[16];
	uint8_t handle[MAX_HANDLE_SZ];
};

/* An overlay may put a layer's number in the high bits of an inode's. */
char *links_key(const struct node *lower)
{
	return xasprintf("%x-%lx.%lx", (uint32_t)lower->st.st_ino, lower->st.st_ctim.tv_sec,
			 lower->st.st_ctim.tv_nsec);
}

/* Like node_open(): the file may be gone, and @name may be of another form. */
static int open_origin(struct node *node, int lower, const char *name)
{
	size_t len = strlen(name) / 2, header = offsetof(struct origin, handle);
	__autofree struct file_handle *handle = NULL;
	struct origin origin;

	if (len <= header || len > sizeof(origin) || !hex_decode((uint8_t *)&origin, len, name) ||
	    origin.version || origin.magic != ORIGIN_MAGIC)
		return 0;
	handle = must(malloc(sizeof(*handle) + MAX_HANDLE_SZ));
	handle->handle_type = origin.type;
	handle->handle_bytes = len - header;
	memcpy(handle->f_handle, origin.handle, handle->handle_bytes);
	node->fd = open_by_handle_at(lower, handle, O_PATH | O_CLOEXEC);
	if (node->fd < 0)
		return errno == ESTALE ? 0 : -1;
	return fstat(node->fd, &node->st);
}

static int add_entry(struct links *links, int lower, const char *name)
{
	__autonode struct node origin = NODE_INIT, copy = NODE_INIT;
	__autofree char *key = NULL;
	int matters;

	if (open_origin(&origin, lower, name) || node_open(&copy, links->dir, name))
		return -1;
	if (!node_exists(&origin) || !node_exists(&copy))
		return 0;
	/* To remove one name makes an entry too, which is not worth a search for the others. */
	matters = node_is_linked(&copy) ? 1 : nodes_differ(&copy, &origin);
	if (matters <= 0)
		return matters;
	key = links_key(&origin);
	xjson_set(links->entries, key, json_string(name));
	return 0;
}

int links_open(struct links *links, int work, int lower)
{
	__autoclosedir DIR *listing = NULL;
	struct dirent *entry;

	links->entries = must(json_object());
	links->dir = open_beneath(work, INDEX_FOLDER, O_PATH | O_DIRECTORY);
	if (links->dir < 0)
		return errno == ENOENT ? 0 : -1;
	listing = open_listing(links->dir, ".");
	if (!listing)
		return -1;
	while ((entry = next_entry(listing))) {
		if (add_entry(links, lower, entry->d_name))
			return -1;
	}
	return errno ? -1 : 0;
}

void links_close(struct links *links)
{
	close_fd(&links->dir);
	json_decref(links->entries);
	links->entries = NULL;
}

int links_find(const struct links *links, const struct node *lower, struct node *found)
{
	__autofree char *key = NULL;
	const char *name;

	if (!json_object_size(links->entries) || !node_exists(lower) || node_is_folder(lower))
		return 0;
	key = links_key(lower);
	name = json_string_value(json_object_get(links->entries, key));
	return name ? node_open(found, links->dir, name) : 0;
}
