/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up the table of settings. */
#ifndef PBOX_SETTINGS_H
#define PBOX_SETTINGS_H

#include "session/config.h"

/* Frees what *@field was, and returns 0. */
int replace(char **field, char *value);
/* A relative @path starts from the file that is being read, if there is one.  Free the result. */
char *host_path(const struct config *config, const char *path);
json_t *text_or_null(const char *text);
json_t *list_of(char *const *texts);
int set_duration(uint64_t *field, const char *text, uint64_t min, uint64_t max,
		 struct pb_error *err);
json_t *get_duration(uint64_t ns);

int set_net(struct config *config, const char *text, struct pb_error *err);
json_t *get_net(const struct config *config);
int set_allow(struct config *config, const char *text, struct pb_error *err);
json_t *get_allow(const struct config *config);
int set_deny(struct config *config, const char *text, struct pb_error *err);
json_t *get_deny(const struct config *config);
int set_hold_timeout(struct config *config, const char *text, struct pb_error *err);
json_t *get_hold_timeout(const struct config *config);
int set_pause_on_hold(struct config *config, const char *text, struct pb_error *err);
json_t *get_pause_on_hold(const struct config *config);
int set_secret(struct config *config, const char *text, struct pb_error *err);
json_t *get_secret(const struct config *config);
int set_upstream_ca(struct config *config, const char *text, struct pb_error *err);
json_t *get_upstream_ca(const struct config *config);
int set_suspicious(struct config *config, const char *text, struct pb_error *err);
json_t *get_suspicious(const struct config *config);
int set_network(struct config *config, const char *text, struct pb_error *err);
json_t *get_network(const struct config *config);
int set_alias(struct config *config, const char *text, struct pb_error *err);
json_t *get_alias(const struct config *config);

#endif /* PBOX_SETTINGS_H */
