// SPDX-License-Identifier: GPL-2.0
#include "session/symbol.h"
#include "telemetry/libbpf.h"

#define LIBRARY	"libbpf.so.1"

struct libbpf libbpf;

int libbpf_load(struct pb_error *err)
{
	const char *missing = NULL;
	static void *library;

	library = library ?: dlopen(LIBRARY, RTLD_NOW);
	if (!library)
		return pb_fail(err, ELIBACC, "%s; install libbpf1", dlerror());
	libbpf = (struct libbpf){
		.map_create = find_symbol(library, "bpf_map_create", &missing),
		.map_get_fd_by_id = find_symbol(library, "bpf_map_get_fd_by_id", &missing),
		.map_update_elem = find_symbol(library, "bpf_map_update_elem", &missing),
		.map_lookup_elem = find_symbol(library, "bpf_map_lookup_elem", &missing),
		.map_delete_elem = find_symbol(library, "bpf_map_delete_elem", &missing),
		.obj_get_info_by_fd = find_symbol(library, "bpf_obj_get_info_by_fd", &missing),
		.prog_load = find_symbol(library, "bpf_prog_load", &missing),
		.num_possible_cpus = find_symbol(library, "libbpf_num_possible_cpus", &missing),
		.set_print = find_symbol(library, "libbpf_set_print", &missing),
	};
	if (missing)
		return pb_fail(err, ELIBBAD, LIBRARY " lacks %s; install a newer one", missing);
	/* Standard error is the command's. */
	libbpf.set_print(NULL);
	return 0;
}
