/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A host has few counters, and sessions that each programmed their own would spoil one
 * another's.  So they share them, and meet in a folder that only its owner can enter.
 */
#ifndef PBOX_TELEMETRY_CONDITIONS_SHARED_H
#define PBOX_TELEMETRY_CONDITIONS_SHARED_H

#include "error.h"

/* Whatever their state folders. */
#define SHARED_FOLDER	"/run/pbox-conditions"

/* Makes @path if it is missing, and returns a descriptor of it. */
int shared_open(const char *path, struct pb_error *err);
/* Returns a descriptor of the file @name, for flock(). */
int shared_lock_file(int folder, const char *name, struct pb_error *err);
/* Whether @name has just @size bytes, which are then in @data. */
bool shared_read(int folder, const char *name, void *data, size_t size);
/* For the holder of a lock.  A reader gets the old bytes or the new. */
int shared_write(int folder, const char *name, const void *data, size_t size,
		 struct pb_error *err);

#endif /* PBOX_TELEMETRY_CONDITIONS_SHARED_H */
