/* SPDX-License-Identifier: GPL-2.0 */
/* The limits of one import, and what it has used.  Documentation/images.rst states them. */
#ifndef PBOX_IMAGE_BUDGET_H
#define PBOX_IMAGE_BUDGET_H

#include <stdint.h>

#include "error.h"

#define BUDGET_BYTES_MAX	(64ULL << 30)
#define BUDGET_BYTES_MIN	(1ULL << 30)
#define BUDGET_RATIO		200
#define BUDGET_ENTRIES		4000000
/* A folder or a small file takes a block, however few bytes its archive spends on it. */
#define BUDGET_ENTRY_BYTES	4096
#define BUDGET_DEPTH		256
/* An index, a manifest or a configuration. */
#define BUDGET_DOCUMENT		(4 << 20)

/**
 * struct budget - for all of an image's layers together
 * @max_bytes: bounds @streamed and @stored, each by itself
 * @max_entries: bounds @entries
 * @streamed: bytes after decompression
 * @stored: the sizes of files, holes included, and BUDGET_ENTRY_BYTES for each entry
 * @entries: those of the archives, and the folders that they imply
 */
struct budget {
	uint64_t max_bytes;
	uint64_t max_entries;
	uint64_t streamed;
	uint64_t stored;
	uint64_t entries;
};

/* The default @max_bytes for a source of that size. */
uint64_t budget_for(uint64_t source_size);
/* @counter is @streamed or @stored. */
int budget_add_bytes(const struct budget *budget, uint64_t *counter, uint64_t bytes,
		     struct pb_error *err);
int budget_add_entry(struct budget *budget, struct pb_error *err);

#endif /* PBOX_IMAGE_BUDGET_H */
