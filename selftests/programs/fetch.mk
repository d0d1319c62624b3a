# SPDX-License-Identifier: GPL-2.0

TEST_GEN_FILES += fetch_go

$(OUTPUT)/fetch_go: programs/fetch_go.go
	GOCACHE=$(abspath $(OUTPUT))/go-cache CGO_ENABLED=0 go build -o $@ $<
