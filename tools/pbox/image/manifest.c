// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "evidence/digest.h"
#include "image/manifest.h"
#include "session/alloc.h"
#include "session/fs.h"

#define OCI_BLOBS	"blobs/sha256/"
#define INDEX_DEPTH_MAX	4
#define NAMES_SHOWN	8

/**
 * struct search - for one image
 * @source: where
 * @blobs: what comes before a digest's hex in its file's name
 * @wanted: a name, or NULL
 * @manifest: the result
 */
struct search {
	const struct source *source;
	const char *blobs;
	const char *wanted;
	struct manifest *manifest;
};

static const char *text_at(const json_t *object, const char *key)
{
	return jcs_string(json_object_get(object, key));
}

/* @claimed is NULL, or the hex that its digest must have.  @hex, unless NULL, gets that. */
static int parse_blob(const struct blob *blob, const char *claimed, char *hex, json_t **doc,
		      struct pb_error *err)
{
	char found[SHA256_HEX_SIZE];
	__autofree char *text = NULL;

	if (blob->size > BUDGET_DOCUMENT)
		return pb_fail(err, EFBIG, "it is larger than %d bytes", BUDGET_DOCUMENT);
	text = must(malloc(blob->size + 1));
	if (pread(blob->fd, text, blob->size, blob->offset) != (ssize_t)blob->size)
		return pb_fail(err, EBADMSG, "it is truncated");
	if (digest_of(text, blob->size, found, err))
		return -err->code;
	if (claimed && strcmp(claimed, found) != 0)
		return pb_fail(err, EBADMSG, "wrong digest: its contents have sha256:%s", found);
	if (hex)
		memcpy(hex, found, sizeof(found));
	return jcs_parse(text, blob->size, doc, err);
}

static int read_document(const struct search *search, const char *path, const char *claimed,
			 char *hex, json_t **doc, struct pb_error *err)
{
	struct blob blob;
	int ret = source_open(search->source, path, &blob, err);

	if (ret)
		return ret;
	ret = parse_blob(&blob, claimed, hex, doc, err);
	close(blob.fd);
	return ret ? pb_context(err, "%.200s", path) : 0;
}

static int open_descriptor(const struct search *search, const json_t *descriptor,
			   struct blob *blob, char hex[SHA256_HEX_SIZE], struct pb_error *err)
{
	const char *digest = text_at(descriptor, "digest"), *claimed = image_digest_hex(digest);
	int64_t size = jcs_count(json_object_get(descriptor, "size"));
	__autofree char *path = NULL;

	*blob = (struct blob){ .fd = -1 };
	if (!claimed)
		return pb_fail(err, EBADMSG, "'%.100s' is no SHA-256 digest", digest ?: "");
	memcpy(hex, claimed, SHA256_HEX_SIZE);
	path = xasprintf("%s%s", search->blobs, hex);
	if (source_open(search->source, path, blob, err))
		return -err->code;
	if (size >= 0 && blob->size == (uint64_t)size)
		return 0;
	close_fd(&blob->fd);
	return pb_fail(err, EBADMSG, "%s is truncated or damaged: it has %" PRIu64 " bytes, not %"
		       PRId64, path, blob->size, size);
}

static int read_descriptor(const struct search *search, const json_t *descriptor,
			   char hex[SHA256_HEX_SIZE], json_t **doc, struct pb_error *err)
{
	struct blob blob;
	int ret = open_descriptor(search, descriptor, &blob, hex, err);

	if (ret)
		return ret;
	ret = parse_blob(&blob, hex, NULL, doc, err);
	close(blob.fd);
	return ret ? pb_context(err, "%s%s", search->blobs, hex) : 0;
}

static int take_config(struct manifest *manifest, const json_t *config, const json_t *layers,
		       struct pb_error *err)
{
	size_t count;

	if (description_make(config, &manifest->description, err))
		return -err->code;
	count = json_array_size(description_diff_ids(config));
	if (count != json_array_size(layers))
		return pb_fail(err, EBADMSG, "the image has %zu layers but %zu diff ids",
			       json_array_size(layers), count);
	return 0;
}

static void take_name(struct manifest *manifest, const char *name)
{
	struct pb_error ignored;

	/* A tag alone, such as "latest", would be every image's name. */
	if (name && !*manifest->name && strpbrk(name, ":/") && !image_name_check(name, &ignored))
		strcpy(manifest->name, name);
}

static bool is_wanted(const struct search *search, const char *name)
{
	return name && search->wanted && image_name_distance(name, search->wanted);
}

static void list_add(char **list, size_t *count, const char *item)
{
	__autofree char *before = *list;

	if (++*count > NAMES_SHOWN)
		*list = xstrdup(before ?: "");
	else
		*list = xasprintf("%s%s%.80s", before ?: "", before ? ", " : "", item ?: "unnamed");
}

static int several(const char *names, struct pb_error *err)
{
	return pb_fail(err, EINVAL, "it holds several images (%s); give one's name as NAME", names);
}

static int take_manifest(const struct search *search, const json_t *doc, struct pb_error *err)
{
	const json_t *layers = json_object_get(doc, "layers");
	struct manifest *manifest = search->manifest;
	__autojson json_t *config = NULL;
	int ret;

	if (jcs_count(json_object_get(doc, "schemaVersion")) != 2 || !json_is_array(layers))
		return pb_fail(err, EBADMSG, "its manifest is not an image's, of schema 2");
	ret = read_descriptor(search, json_object_get(doc, "config"),
			      stpcpy(manifest->id, IMAGE_DIGEST_PREFIX), &config, err) ?:
	      take_config(manifest, config, layers, err);
	for (size_t i = 0; !ret && i < json_array_size(layers); i++) {
		ret = open_descriptor(search, json_array_get(layers, i), &manifest->layers[i].blob,
				      manifest->layers[i].digest, err);
		manifest->count += !ret;
	}
	return ret;
}

static const char *name_of(const json_t *descriptor)
{
	const json_t *annotations = json_object_get(descriptor, "annotations");

	return text_at(annotations, "io.containerd.image.name") ?:
	       text_at(annotations, "org.opencontainers.image.ref.name");
}

static bool same_text(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

/* 0 if it cannot run here, and otherwise more the more surely it can. */
static int fitness(const json_t *descriptor)
{
	const json_t *platform = json_object_get(descriptor, "platform");

	if (!json_is_object(platform))
		return !json_object_get(descriptor, "artifactType");
	if (!same_text(text_at(platform, "os"), IMAGE_OS) ||
	    !same_text(text_at(platform, "architecture"), IMAGE_ARCHITECTURE))
		return 0;
	return same_text(text_at(platform, "variant") ?: "v1", "v1") ? 3 : 2;
}

/* Entries for several platforms under one name are one image. */
static bool rivals(const json_t *a, const json_t *b)
{
	if (same_text(text_at(a, "digest"), text_at(b, "digest")))
		return false;
	return !same_text(name_of(a), name_of(b)) || (fitness(a) == 1 && fitness(b) == 1);
}

static int choose(const struct search *search, const json_t *list, const json_t **chosen,
		  struct pb_error *err)
{
	__autofree char *names = NULL, *platforms = NULL;
	size_t i, nr_names = 0, nr_platforms = 0;
	bool by_name = false, unsure = false;
	const json_t *entry;

	*chosen = NULL;
	json_array_foreach(list, i, entry)
		by_name |= is_wanted(search, name_of(entry));
	json_array_foreach(list, i, entry) {
		const json_t *platform = json_object_get(entry, "platform");
		char text[80];

		if (by_name && !is_wanted(search, name_of(entry)))
			continue;
		if (!fitness(entry)) {
			snprintf(text, sizeof(text), "%s/%s", text_at(platform, "os") ?: "?",
				 text_at(platform, "architecture") ?: "?");
			list_add(&platforms, &nr_platforms, text);
			continue;
		}
		list_add(&names, &nr_names, name_of(entry));
		unsure |= *chosen && rivals(*chosen, entry);
		if (!*chosen || fitness(entry) > fitness(*chosen))
			*chosen = entry;
	}
	if (!*chosen && platforms)
		return pb_fail(err, ENOEXEC, "the image is for %s; get one for %s", platforms,
			       IMAGE_OS "/" IMAGE_ARCHITECTURE);
	if (!*chosen)
		return pb_fail(err, EBADMSG, "its index lists no image");
	return unsure ? several(names, err) : 0;
}

static int take_index(const struct search *search, const json_t *index, unsigned int depth,
		      struct pb_error *err)
{
	__autojson json_t *doc = NULL;
	char hex[SHA256_HEX_SIZE];
	const json_t *chosen;

	if (depth > INDEX_DEPTH_MAX)
		return pb_fail(err, EBADMSG, "its indexes are more than %d deep", INDEX_DEPTH_MAX);
	if (choose(search, json_object_get(index, "manifests"), &chosen, err) ||
	    read_descriptor(search, chosen, hex, &doc, err))
		return -err->code;
	take_name(search->manifest, name_of(chosen));
	if (json_object_get(doc, "manifests"))
		return take_index(search, doc, depth + 1, err);
	return take_manifest(search, doc, err);
}

/* 'docker save' gives a configuration's digest only in its file's name. */
static const char *claimed_by(const char *path, char hex[SHA256_HEX_SIZE])
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

	name = image_digest_hex(name) ?: name;
	if (strcspn(name, ".") != SHA256_HEX_SIZE - 1)
		return NULL;
	snprintf(hex, SHA256_HEX_SIZE, "%s", name);
	return is_sha256_hex(hex) ? hex : NULL;
}

static int choose_saved(const struct search *search, const json_t *list, const json_t **chosen,
			struct pb_error *err)
{
	__autofree char *names = NULL;
	const json_t *entry, *tag;
	size_t i, j, count = 0;

	json_array_foreach(list, i, entry) {
		const json_t *tags = json_object_get(entry, "RepoTags");

		*chosen = entry;
		json_array_foreach(tags, j, tag) {
			if (is_wanted(search, jcs_string(tag)))
				return 0;
		}
		list_add(&names, &count, jcs_string(json_array_get(tags, 0)));
	}
	if (!count)
		return pb_fail(err, EBADMSG, "its manifest.json lists no image");
	return count == 1 ? 0 : several(names, err);
}

static int take_saved(const struct search *search, const json_t *list, struct pb_error *err)
{
	struct manifest *manifest = search->manifest;
	const json_t *chosen = NULL, *layers;
	__autojson json_t *config = NULL;
	char hex[SHA256_HEX_SIZE];
	const char *path;
	int ret = choose_saved(search, list, &chosen, err);

	if (ret)
		return ret;
	path = text_at(chosen, "Config");
	layers = json_object_get(chosen, "Layers");
	if (!path)
		return pb_fail(err, EBADMSG, "its manifest.json names no configuration");
	take_name(manifest, jcs_string(json_array_get(json_object_get(chosen, "RepoTags"), 0)));
	ret = read_document(search, path, claimed_by(path, hex),
			    stpcpy(manifest->id, IMAGE_DIGEST_PREFIX), &config, err) ?:
	      take_config(manifest, config, layers, err);
	for (size_t i = 0; !ret && i < json_array_size(layers); i++) {
		path = jcs_string(json_array_get(layers, i)) ?: "";
		if (!strncmp(path, OCI_BLOBS, strlen(OCI_BLOBS)) && claimed_by(path, hex))
			memcpy(manifest->layers[i].digest, hex, sizeof(hex));
		ret = source_open(search->source, path, &manifest->layers[i].blob, err);
		manifest->count += !ret;
	}
	return ret;
}

int manifest_find(const struct source *source, const char *wanted, struct manifest *manifest,
		  struct pb_error *err)
{
	struct search search = { source, OCI_BLOBS, wanted, manifest };
	bool has_manifest = source_has(source, "manifest.json");
	__autojson json_t *index = NULL, *doc = NULL;

	if (source_has(source, "index.json")) {
		if (read_document(&search, "index.json", NULL, NULL, &index, err))
			return -err->code;
		/* Docker writes both files, and may leave an image with no tag out of this one. */
		if (!has_manifest || json_array_size(json_object_get(index, "manifests")))
			return take_index(&search, index, 1, err);
	}
	if (!has_manifest)
		return pb_fail(err, EBADMSG, "it has neither index.json nor manifest.json; %s",
			       "save the image again, or give a root file system as a tar archive");
	if (read_document(&search, "manifest.json", NULL, NULL, &doc, err))
		return -err->code;
	if (json_is_array(doc))
		return take_saved(&search, doc, err);
	search.blobs = "";
	return take_manifest(&search, doc, err);
}

void manifest_free(struct manifest *manifest)
{
	json_decref(manifest->description);
	while (manifest->count)
		close(manifest->layers[--manifest->count].blob.fd);
}
