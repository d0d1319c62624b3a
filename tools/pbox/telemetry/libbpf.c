// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>

#include "telemetry/libbpf.h"

#define LIBRARY	"libbpf.so.1"

struct libbpf libbpf;

static void *find(void *library, const char *symbol, const char **missing)
{
	void *function = dlsym(library, symbol);

	if (!function)
		*missing = symbol;
	return function;
}

int libbpf_load(struct pb_error *err)
{
	const char *missing = NULL;
	static void *library;

	library = library ?: dlopen(LIBRARY, RTLD_NOW);
	if (!library)
		return pb_fail(err, ELIBACC, "%s; install libbpf1", dlerror());
	libbpf = (struct libbpf){
		.map_create = find(library, "bpf_map_create", &missing),
		.map_get_fd_by_id = find(library, "bpf_map_get_fd_by_id", &missing),
		.map_update_elem = find(library, "bpf_map_update_elem", &missing),
		.map_lookup_elem = find(library, "bpf_map_lookup_elem", &missing),
		.map_delete_elem = find(library, "bpf_map_delete_elem", &missing),
		.obj_get_info_by_fd = find(library, "bpf_obj_get_info_by_fd", &missing),
		.prog_load = find(library, "bpf_prog_load", &missing),
		.num_possible_cpus = find(library, "libbpf_num_possible_cpus", &missing),
		.set_print = find(library, "libbpf_set_print", &missing),
	};
	if (missing)
		return pb_fail(err, ELIBBAD, LIBRARY " lacks %s; install a newer one", missing);
	/* Standard error is the command's. */
	libbpf.set_print(NULL);
	return 0;
}
