/* SPDX-License-Identifier: GPL-2.0 */
/* The settings that a guest needs, on their way to it. */
#ifndef PBOX_VM_SETTINGS_H
#define PBOX_VM_SETTINGS_H

#include "session/config.h"

json_t *vm_settings_pack(const struct config *config);
int vm_settings_unpack(struct config *config, json_t *values, struct pb_error *err);

/* Texts of any bytes.  The second returns a list for strings_free(). */
json_t *vm_texts_pack(char *const *texts);
char **vm_texts_unpack(const json_t *list);

#endif /* PBOX_VM_SETTINGS_H */
