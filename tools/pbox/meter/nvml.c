// SPDX-License-Identifier: GPL-2.0
/* NVIDIA's cards.  From Volta on, they count millijoules since the driver was loaded. */
#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "meter/card.h"
#include "meter/nvml_abi.h"
#include "session/alloc.h"
#include "session/pci.h"

static struct {
	CARD_FUNCTION(nvmlInit_v2);
	CARD_FUNCTION(nvmlErrorString);
	CARD_FUNCTION(nvmlSystemGetDriverVersion);
	CARD_FUNCTION(nvmlDeviceGetCount_v2);
	CARD_FUNCTION(nvmlDeviceGetHandleByIndex_v2);
	CARD_FUNCTION(nvmlDeviceGetName);
	CARD_FUNCTION(nvmlDeviceGetUUID);
	CARD_FUNCTION(nvmlDeviceGetMinorNumber);
	CARD_FUNCTION(nvmlDeviceGetPciInfo_v3);
	CARD_FUNCTION(nvmlDeviceGetTotalEnergyConsumption);
	CARD_FUNCTION(nvmlDeviceGetComputeRunningProcesses_v3);
	CARD_FUNCTION(nvmlDeviceGetGraphicsRunningProcesses_v3);
} nvml;

static int check(nvmlReturn_t result, struct pb_error *err)
{
	return result ? pb_fail(err, EIO, "NVML: %s", nvml.nvmlErrorString(result)) : 0;
}

static int read_energy(struct meter *meter, uint64_t *raw, struct pb_error *err)
{
	unsigned long long mj = 0;
	nvmlReturn_t result = nvml.nvmlDeviceGetTotalEnergyConsumption(meter->handle, &mj);

	*raw = mj;
	return check(result, err);
}

static int list_users(struct meter *meter, pid_t *pids, unsigned int *count, struct pb_error *err)
{
	typeof(nvml.nvmlDeviceGetComputeRunningProcesses_v3) lists[] = {
		nvml.nvmlDeviceGetComputeRunningProcesses_v3,
		nvml.nvmlDeviceGetGraphicsRunningProcesses_v3,
	};
	nvmlProcessInfo_t users[CARD_USERS_MAX];

	*count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		unsigned int room = CARD_USERS_MAX - *count, found = room;

		if (!lists[i])
			return pb_fail(err, EOPNOTSUPP, "NVML is too old to list them");
		if (check(lists[i](meter->handle, &found, users), err))
			return -err->code;
		for (unsigned int j = 0; j < found && j < room; j++)
			pids[(*count)++] = (pid_t)users[j].pid;
	}
	return 0;
}

static const struct meter_source source = { "nvml", read_energy, list_users };

static int bind_all(void *library, struct pb_error *err)
{
	const char *missing = NULL;

	CARD_BIND(nvml, nvmlDeviceGetComputeRunningProcesses_v3);
	CARD_BIND(nvml, nvmlDeviceGetGraphicsRunningProcesses_v3);
	CARD_BIND(nvml, nvmlDeviceGetPciInfo_v3);
	missing = NULL;
	CARD_BIND(nvml, nvmlInit_v2);
	CARD_BIND(nvml, nvmlErrorString);
	CARD_BIND(nvml, nvmlSystemGetDriverVersion);
	CARD_BIND(nvml, nvmlDeviceGetCount_v2);
	CARD_BIND(nvml, nvmlDeviceGetHandleByIndex_v2);
	CARD_BIND(nvml, nvmlDeviceGetName);
	CARD_BIND(nvml, nvmlDeviceGetUUID);
	CARD_BIND(nvml, nvmlDeviceGetMinorNumber);
	CARD_BIND(nvml, nvmlDeviceGetTotalEnergyConsumption);
	return missing ? pb_fail(err, ELIBBAD, "NVML lacks %s; install a newer driver", missing) : 0;
}

/* The driver's other libraries lie beside this one.  Free the result, which may be NULL. */
static char *folder_of(void *library)
{
	struct link_map *map;
	char *path = dlinfo(library, RTLD_DI_LINKMAP, &map) ? NULL : realpath(map->l_name, NULL);

	if (path)
		*strrchr(path, '/') = '\0';
	return path;
}

static json_t *address_of(nvmlDevice_t device)
{
	__autofree char *address = NULL;
	nvmlPciInfo_t pci = {};

	if (nvml.nvmlDeviceGetPciInfo_v3 && !nvml.nvmlDeviceGetPciInfo_v3(device, &pci))
		address = pci_address(pci.busId);
	return json_string(address);
}

static int add_card(struct meters *cards, unsigned int index, const char *folder,
		    struct pb_error *err)
{
	char model[NVML_TEXT_SIZE], uuid[NVML_TEXT_SIZE], driver[NVML_TEXT_SIZE];
	struct meter meter = { .source = &source, .kind = METER_GPU, .unit_uj = 1000 };
	json_t *access, *nodes = NULL;
	nvmlDevice_t device;
	unsigned int minor;

	if (check(nvml.nvmlDeviceGetHandleByIndex_v2(index, &device), err) ||
	    check(nvml.nvmlDeviceGetUUID(device, uuid, sizeof(uuid)), err))
		return pb_context(err, "card %u", index);
	if (nvml.nvmlDeviceGetName(device, model, sizeof(model)))
		*model = '\0';
	if (nvml.nvmlSystemGetDriverVersion(driver, sizeof(driver)))
		*driver = '\0';
	if (!nvml.nvmlDeviceGetMinorNumber(device, &minor))
		nodes = json_pack("[oss]", json_sprintf("/dev/nvidia%u", minor), "/dev/nvidiactl",
				  "/dev/nvidia-uvm");
	/* CUDA numbers the cards in an order of its own. */
	access = json_pack("{so*,ss,so*,so*,so*}", "nodes", nodes,
			   "variable", "CUDA_VISIBLE_DEVICES", "value", json_string(uuid),
			   "libraries", json_string(folder), "address", address_of(device));
	meter.handle = device;
	meter.card = card_describe("nvidia", model, uuid, driver, access);
	meters_add(cards, &meter);
	return 0;
}

int nvml_find(struct meters *cards, struct pb_error *err)
{
	void *library = card_library((const char *[]){ "libnvidia-ml.so.1", NULL });
	__autofree char *folder = NULL;
	unsigned int count = 0;
	nvmlReturn_t result;
	int ret;

	if (!library)
		return 0;
	if (bind_all(library, err))
		return -err->code;
	result = nvml.nvmlInit_v2();
	if (result == NVML_ERROR_DRIVER_NOT_LOADED)
		return 0;
	ret = check(result, err) ?: check(nvml.nvmlDeviceGetCount_v2(&count), err);
	folder = folder_of(library);
	for (unsigned int i = 0; !ret && i < count; i++)
		ret = add_card(cards, i, folder, err);
	return ret;
}
