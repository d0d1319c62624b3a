// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/layout.h"
#include "session/stored.h"

static const char *const layer_kinds[] = { "overlay", "writable", "file", NULL };
static const char *const mask_kinds[] = {
	"hidden", "folder", "file", "link", "appended", "keystore", NULL
};

static struct layer *append_layer(struct layout *layout)
{
	layout->layers = xgrow(layout->layers, layout->count, sizeof(*layout->layers));
	return &layout->layers[layout->count++];
}

static struct mask *append_mask(struct layer *layer)
{
	layer->masks = xgrow(layer->masks, layer->nr_masks, sizeof(*layer->masks));
	return &layer->masks[layer->nr_masks++];
}

static void free_mask(struct mask *mask)
{
	free(mask->path);
	free(mask->text);
}

static void free_layer(struct layer *layer)
{
	for (size_t i = 0; i < layer->nr_masks; i++)
		free_mask(&layer->masks[i]);
	free(layer->masks);
	for (size_t i = 0; i < layer->nr_lowers; i++)
		free(layer->lowers[i]);
	free(layer->lowers);
	free(layer->path);
	free(layer->source);
}

void layout_init(struct layout *layout)
{
	*layout = (struct layout){};
	append_layer(layout)->path = xstrdup("/");
}

void layout_free(struct layout *layout)
{
	for (size_t i = 0; i < layout->count; i++)
		free_layer(&layout->layers[i]);
	free(layout->layers);
	free(layout->image);
	*layout = (struct layout){};
}

void layout_set_image(struct layout *layout, const struct image *image)
{
	struct layer *root = layout->layers;

	layout->image = xstrdup(image->digest);
	root->lowers = must(calloc(image->nr_layers, sizeof(*root->lowers)));
	for (; root->nr_lowers < image->nr_layers; root->nr_lowers++)
		root->lowers[root->nr_lowers] = xstrdup(image->layers[root->nr_lowers]);
}

struct layer *layout_owner(const struct layout *layout, const char *path)
{
	size_t i = layout->count - 1;

	while (i && !path_below(path, layout->layers[i].path))
		i--;
	return &layout->layers[i];
}

bool layout_hides(const struct layout *layout, const char *path)
{
	const struct layer *owner = layout_owner(layout, path);
	const char *rest = path_below(path, owner->path);

	for (size_t i = 0; rest && i < owner->nr_masks; i++) {
		if (owner->masks[i].kind == MASK_HIDDEN && path_below(rest, owner->masks[i].path))
			return true;
	}
	return false;
}

const struct mask *layout_find_mask(const struct layout *layout, const char *path)
{
	const struct layer *owner = layout_owner(layout, path);
	const char *rest = path_below(path, owner->path);

	for (size_t i = 0; rest && i < owner->nr_masks; i++) {
		if (!strcmp(owner->masks[i].path, rest))
			return &owner->masks[i];
	}
	return NULL;
}

static void drop_layers(struct layout *layout, const char *path)
{
	size_t kept = 1;

	for (size_t i = 1; i < layout->count; i++) {
		if (path_below(layout->layers[i].path, path))
			free_layer(&layout->layers[i]);
		else
			layout->layers[kept++] = layout->layers[i];
	}
	layout->count = kept;
}

static void drop_masks(struct layer *owner, const char *rest)
{
	size_t kept = 0;

	for (size_t i = 0; i < owner->nr_masks; i++) {
		if (path_below(owner->masks[i].path, rest))
			free_mask(&owner->masks[i]);
		else
			owner->masks[kept++] = owner->masks[i];
	}
	owner->nr_masks = kept;
}

void layout_mask(struct layout *layout, enum mask_kind kind, const char *path, mode_t mode,
		 const char *text)
{
	struct layer *owner;

	drop_layers(layout, path);
	owner = layout_owner(layout, path);
	drop_masks(owner, path_below(path, owner->path));
	if (layout_hides(layout, path))
		return;
	*append_mask(owner) = (struct mask) {
		.kind = kind,
		.path = xstrdup(path_below(path, owner->path)),
		.mode = mode,
		.text = text ? xstrdup(text) : NULL,
	};
}

void layout_add(struct layout *layout, enum layer_kind kind, const char *path, const char *source)
{
	drop_layers(layout, path);
	*append_layer(layout) = (struct layer) {
		.kind = kind,
		.path = xstrdup(path),
		.source = xstrdup(source),
	};
}

json_t *layout_to_json(const struct layout *layout)
{
	json_t *layers = json_array();

	for (size_t i = 0; i < layout->count; i++) {
		const struct layer *layer = &layout->layers[i];
		json_t *masks = json_array();

		for (size_t j = 0; j < layer->nr_masks; j++) {
			const struct mask *mask = &layer->masks[j];

			xjson_append(masks, json_pack("{ss,so,si,so}",
						      "kind", mask_kinds[mask->kind],
						      "path", stored_string(mask->path),
						      "mode", mask->mode,
						      "text", stored_string(mask->text)));
		}
		xjson_append(layers, json_pack("{ss,so,so,so}", "kind", layer_kinds[layer->kind],
					       "path", stored_string(layer->path),
					       "source", stored_string(layer->source),
					       "masks", masks));
	}
	return layers;
}

int layout_save(const struct layout *layout, int dir, struct pb_error *err)
{
	return stored_write(dir, LAYOUT_FILE,
			    json_pack("{si,so,ss?}", "format", LAYOUT_FORMAT,
				      "layers", layout_to_json(layout),
				      "image", layout->image), err);
}

static int load_kind(const json_t *object, const char *const *kinds)
{
	const char *kind = json_string_value(json_object_get(object, "kind"));

	for (int i = 0; kind && kinds[i]; i++) {
		if (!strcmp(kind, kinds[i]))
			return i;
	}
	return -1;
}

static bool load_mask(struct mask *mask, const json_t *object)
{
	int kind = load_kind(object, mask_kinds);

	mask->kind = kind < 0 ? MASK_HIDDEN : kind;
	mask->path = stored_text(json_object_get(object, "path"));
	mask->mode = json_integer_value(json_object_get(object, "mode"));
	mask->text = stored_text(json_object_get(object, "text"));
	return kind >= 0 && mask->path &&
	       (mask->text || kind == MASK_HIDDEN || kind == MASK_FOLDER);
}

static bool load_layer(struct layer *layer, const json_t *object, bool root)
{
	const json_t *masks = json_object_get(object, "masks");
	int kind = load_kind(object, layer_kinds);

	layer->kind = kind < 0 ? LAYER_OVERLAY : kind;
	layer->path = stored_text(json_object_get(object, "path"));
	layer->source = stored_text(json_object_get(object, "source"));
	for (size_t i = 0; i < json_array_size(masks); i++) {
		if (!load_mask(append_mask(layer), json_array_get(masks, i)))
			return false;
	}
	return kind >= 0 && layer->path && (layer->source || root);
}

bool layout_from_json(struct layout *layout, const json_t *layers)
{
	bool whole = json_array_size(layers);

	*layout = (struct layout){};
	for (size_t i = 0; whole && i < json_array_size(layers); i++)
		whole = load_layer(append_layer(layout), json_array_get(layers, i), !i);
	return whole;
}

static int load_image(struct layout *layout, const char *digest, int dir, struct pb_error *err)
{
	__cleanup(image_close) struct image image = {};
	int ret = image_open_pinned(dir, &image, err);

	if (ret)
		return ret;
	if (strcmp(image.digest, digest) != 0)
		return pb_fail(err, EBADMSG, "%s and %s name different images", LAYOUT_FILE,
			       IMAGE_PIN_FILE);
	layout_set_image(layout, &image);
	return 0;
}

int layout_load(struct layout *layout, int dir, struct pb_error *err)
{
	__autojson json_t *doc = NULL;
	int ret = stored_read(dir, LAYOUT_FILE, LAYOUT_FORMAT, &doc, err);
	const char *digest = json_string_value(json_object_get(doc, "image"));

	*layout = (struct layout){};
	if (ret)
		return ret;
	if (!layout_from_json(layout, json_object_get(doc, "layers")))
		return pb_fail(err, EBADMSG, "%s is damaged", LAYOUT_FILE);
	return digest ? load_image(layout, digest, dir, err) : 0;
}
