// SPDX-License-Identifier: GPL-2.0
#include "session/alloc.h"
#include "session/stored.h"
#include "vm/settings.h"

/* The guest learns nothing of the host: no path, rule, secret or key. */
static const char *const passed[] = {
	"name", "net", "pause-on-hold", "clock-resolution", "clock-start", "seed", "memory", "pids",
	"cpus", "shm-size", "cap-add",
};

json_t *vm_settings_pack(const struct config *config)
{
	json_t *values = must(json_object());

	for (size_t i = 0; i < ARRAY_SIZE(passed); i++)
		xjson_set(values, passed[i], setting_find(passed[i])->get(config));
	return values;
}

static int take(struct config *config, const struct setting *setting, const json_t *value,
		struct pb_error *err)
{
	__autofree char *plain = NULL;

	if (!value || json_is_null(value))
		return 0;
	if (json_is_string(value))
		return config_set(config, setting, json_string_value(value), err);
	plain = must(json_dumps(value, JSON_ENCODE_ANY));
	return config_set(config, setting, plain, err);
}

int vm_settings_unpack(struct config *config, json_t *values, struct pb_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < ARRAY_SIZE(passed); i++) {
		const struct setting *setting = setting_find(passed[i]);
		const json_t *value = json_object_get(values, passed[i]);

		if (!json_is_array(value))
			ret = take(config, setting, value, err);
		for (size_t j = 0; !ret && j < json_array_size(value); j++)
			ret = take(config, setting, json_array_get(value, j), err);
	}
	return ret;
}

json_t *vm_texts_pack(char *const *texts)
{
	json_t *list = must(json_array());

	for (; *texts; texts++)
		xjson_append(list, stored_string(*texts));
	return list;
}

char **vm_texts_unpack(const json_t *list)
{
	char **texts = must(calloc(json_array_size(list) + 1, sizeof(*texts)));

	for (size_t i = 0; i < json_array_size(list); i++)
		texts[i] = stored_text(json_array_get(list, i)) ?: xstrdup("");
	return texts;
}
