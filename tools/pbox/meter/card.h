/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Cards, through their vendors' libraries.  A meter's @card is an object with "vendor", and with
 * "model", "uuid" and "driver_version", each of which may be unavailable.  Its "access" has what
 * a program needs to use the card:
 *
 *   "nodes"      devices
 *   "address"    on the PCI bus, if the library tells it
 *   "variable"   the one that selects cards, and
 *   "value"      this card's entry in it, if it has one
 *   "settings"   other variables, each as NAME=VALUE
 *   "libraries"  the folder of the kernel driver's own libraries, if it has any
 */
#ifndef PBOX_METER_CARD_H
#define PBOX_METER_CARD_H

#include "meter/meter.h"
#include "session/symbol.h"

/* The most processes on one card that are looked at. */
#define CARD_USERS_MAX	256

/* Adds the cards that @wanted names by UUID or index, each once; it ends with NULL. */
int meters_find_cards(struct meters *meters, char *const *wanted, struct pb_error *err);
/* Fills the empty @cards with all of the host's.  They have no names. */
int meters_list_cards(struct meters *cards, struct pb_error *err);

/* Each adds all of a vendor's cards, in its order.  A host without its driver has none. */
int nvml_find(struct meters *cards, struct pb_error *err);
int rocm_find(struct meters *cards, struct pb_error *err);
int level_zero_find(struct meters *cards, struct pb_error *err);

/* For those.  A text is NULL if the library would not tell it.  @access is consumed. */
json_t *card_describe(const char *vendor, const char *model, const char *uuid, const char *driver,
		      json_t *access);
/* The first of @names, which ends with NULL, that loads; or NULL. */
void *card_library(const char *const *names);

/* Declares a member that points to the function of its name, and fills it. */
#define CARD_FUNCTION(name)		typeof(name)(*(name))
#define CARD_BIND(table, name)		((table).name = find_symbol(library, #name, &missing))

#endif /* PBOX_METER_CARD_H */
