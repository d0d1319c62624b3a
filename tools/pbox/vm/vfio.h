/* SPDX-License-Identifier: GPL-2.0 */
/* PCI devices that are passed through to a guest.  An address is as 0000:01:00.0. */
#ifndef PBOX_VM_VFIO_H
#define PBOX_VM_VFIO_H

#include <jansson.h>

#include "session/leftovers.h"
#include "session/pci.h"

#define VFIO_DRIVER	"vfio-pci"
#define VFIO_NODES	"/dev/vfio"

struct meters;
struct session;

/* Refuses a device that the host is using. */
int vfio_check_idle(const char *address, struct pb_error *err);
/* Whether a process has that IOMMU group open. */
bool vfio_group_is_open(const char *group);

/*
 * A loan is a note of the drivers that an IOMMU group's devices had.  Its Supervisor keeps it
 * locked.  It lies in /run, since a boot too gives the devices back.  All but the sweep are for
 * one who has TURN_DEVICES.
 */
#define LOAN_FORMAT	1

/* Free the result. */
char *loan_path(const char *group);
/* Refuses a group that a session has, and settles the loan of one that has died. */
int loan_clear(const char *group, struct pb_error *err);
/* Notes how the array of @addresses is now, and returns the descriptor that holds the lock. */
int loan_open(const char *group, const json_t *addresses, const char *id, struct pb_error *err);
/* @devices becomes an object by address, each with its "driver" and "override" if it had one. */
int loan_read(int fd, json_t **devices, char **id, struct pb_error *err);
/* Gives the devices back, and then removes the note. */
int loan_settle(const char *group, int fd, struct pb_error *err);
/* Settles the loans of all sessions that have died.  @report may be NULL. */
void loans_sweep(leftover_fn report, void *arg);

/* Adds a meter that cannot be read for each card that is passed through. */
void vm_vfio_add_meters(const struct session *session, struct meters *meters);
/* For hardware.json: the devices as the host knew them. */
json_t *vm_vfio_hardware(const struct session *session);
/* Takes back the guarantees that a device other than a card may get past. */
void vm_vfio_qualify(struct session *session);

#endif /* PBOX_VM_VFIO_H */
