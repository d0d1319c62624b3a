# SPDX-License-Identifier: GPL-2.0
# The vendors' libraries for cards that are not there, in a folder for LD_LIBRARY_PATH.

STANDIN = $(CC) $(CFLAGS) -Wmissing-prototypes -iquote $(PBOX_TREE)/tools/pbox -shared -fPIC

TEST_GEN_FILES += vendors

$(OUTPUT)/vendors: $(wildcard standins/*) $(PBOX_TREE)/tools/pbox/meter/nvml_abi.h
	mkdir -p $@
	$(STANDIN) -o $@/libnvidia-ml.so.1 standins/nvml.c
	$(STANDIN) -o $@/librocm_smi64.so.1 standins/rocm.c
	$(STANDIN) -o $@/libze_loader.so.1 standins/level_zero.c
	touch $@
