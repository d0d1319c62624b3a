/* SPDX-License-Identifier: GPL-2.0 */
/* libbpf, loaded on demand, so that a host need not have it.  Its calls return -errno. */
#ifndef PBOX_TELEMETRY_LIBBPF_H
#define PBOX_TELEMETRY_LIBBPF_H

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "error.h"

struct libbpf {
	typeof(bpf_map_create) *map_create;
	typeof(bpf_map_get_fd_by_id) *map_get_fd_by_id;
	typeof(bpf_map_update_elem) *map_update_elem;
	typeof(bpf_map_lookup_elem) *map_lookup_elem;
	typeof(bpf_map_delete_elem) *map_delete_elem;
	typeof(bpf_obj_get_info_by_fd) *obj_get_info_by_fd;
	typeof(bpf_prog_load) *prog_load;
	typeof(libbpf_num_possible_cpus) *num_possible_cpus;
	typeof(libbpf_set_print) *set_print;
};

extern struct libbpf libbpf;

/* It may be called again. */
int libbpf_load(struct pb_error *err);

#endif /* PBOX_TELEMETRY_LIBBPF_H */
