/* SPDX-License-Identifier: GPL-2.0 */
/* The machine that a session ran on: hardware.json. */
#ifndef PBOX_TELEMETRY_HARDWARE_H
#define PBOX_TELEMETRY_HARDWARE_H

#include <jansson.h>
#include <stdbool.h>

#define HARDWARE_FORMAT	1

/*
 * Reads proc/ and sys/ below @root, which is "/" outside tests, and needs no
 * privilege.  What they cannot tell is written as unavailable, with the reason.
 * NULL means that memory ran out.
 */
json_t *hardware_describe(const char *root);

/* One of this host's, of any class, as "accelerators" would have it. */
json_t *hardware_pci_device(const char *address);
bool hardware_class_is_card(unsigned long class);

struct session;

/* The same of this host, with the session's file system and what was declared of it. */
json_t *hardware_record(const struct session *session);

#endif /* PBOX_TELEMETRY_HARDWARE_H */
