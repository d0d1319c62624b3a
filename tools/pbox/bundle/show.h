/* SPDX-License-Identifier: GPL-2.0 */
/* A bundle's figures for a terminal. */
#ifndef PBOX_BUNDLE_SHOW_H
#define PBOX_BUNDLE_SHOW_H

#include <jansson.h>

/* @doc is from bundle_tally(). */
void bundle_show(const json_t *doc);
/* The first few of an array of strings, escaped, and how many more there are. */
void bundle_show_names(const json_t *names);

#endif /* PBOX_BUNDLE_SHOW_H */
