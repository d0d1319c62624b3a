/* SPDX-License-Identifier: GPL-2.0 */
/* The larger fields of hardware.json, a file each. */
#ifndef PBOX_TELEMETRY_HARDWARE_PARTS_H
#define PBOX_TELEMETRY_HARDWARE_PARTS_H

#include "telemetry/hardware_place.h"

/* Loopback, bridges, veth pairs, loop devices and the like have no device behind them. */
bool hardware_is_physical(const struct place *entry);

json_t *hardware_memory(const struct place *root);
json_t *hardware_accelerators(const struct place *root);
json_t *hardware_disks(const struct place *root);
json_t *hardware_volumes(const struct place *root);
/* Of this host: the one that holds @path. */
json_t *hardware_file_system(const char *path);

#endif /* PBOX_TELEMETRY_HARDWARE_PARTS_H */
