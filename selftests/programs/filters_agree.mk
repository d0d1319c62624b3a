# SPDX-License-Identifier: GPL-2.0

CUSTOM_PROGRAMS += programs/filters_agree.c
TEST_GEN_FILES += filters_agree

$(OUTPUT)/filters_agree: programs/filters_agree.c $(addprefix $(PBOX_TREE)/tools/gen/program.,c h)
	$(CC) $(CFLAGS) -iquote $(PBOX_TREE)/tools/gen $(LDFLAGS) -o $@ $(filter %.c,$^)
