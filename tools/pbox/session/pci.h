/* SPDX-License-Identifier: GPL-2.0 */
/* PCI devices in sysfs. */
#ifndef PBOX_SESSION_PCI_H
#define PBOX_SESSION_PCI_H

#include <jansson.h>

#include "error.h"

#define PCI_DEVICES_FOLDER	"/sys/bus/pci/devices"
#define PCI_DRIVERS_FOLDER	"/sys/bus/pci/drivers"
#define PCI_ADDRESS_FORMAT	"%04x:%02x:%02x.%x"

/* [DOMAIN:]BUS:SLOT.FUNCTION as sysfs spells it, to be freed; or NULL if @text is no address. */
char *pci_address(const char *text);

/* An attribute's first line, and the last part of a link's target; to be freed, or NULL. */
char *pci_text(const char *address, const char *name);
char *pci_link(const char *address, const char *name);
/* 0 if it has none. */
unsigned long pci_number(const char *address, const char *name);
bool pci_has_driver(const char *address, const char *driver);

/**
 * struct pci_parts - what a device's drivers have made
 * @chars: the numbers of its character devices, by their paths in /dev
 * @blocks: likewise
 * @links: the flags of its network interfaces, by their names
 * @has_far_link: it has an interface in another network namespace
 */
struct pci_parts {
	json_t *chars, *blocks, *links;
	bool has_far_link;
};

/* Free @parts whatever the result. */
int pci_find_parts(const char *address, struct pci_parts *parts, struct pb_error *err);
void pci_parts_free(struct pci_parts *parts);

#endif /* PBOX_SESSION_PCI_H */
