// SPDX-License-Identifier: GPL-2.0

// Go finds the vDSO by itself, and has timers of its own.
//
//	clock_go fine|coarse RESOLUTION
//	clock_go wall START
//	clock_go wait LENGTH
package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"
)

func isCoarse(resolution int64) bool {
	last := time.Now().UnixNano()
	for steps := 0; steps < 5; {
		next := time.Now().UnixNano()
		if (next-last)%resolution != 0 {
			return false
		}
		if next != last {
			steps++
		}
		last = next
	}
	return true
}

func waitsInFull(length time.Duration) bool {
	for round := 0; round < 10; round++ {
		start := time.Now()
		time.Sleep(length)
		ctx, cancel := context.WithDeadline(context.Background(), start.Add(2*length))
		<-ctx.Done()
		cancel()
		if time.Since(start) < 2*length {
			return false
		}
	}
	return true
}

func holds(check string, value int64) bool {
	switch check {
	case "fine", "coarse":
		return isCoarse(value) == (check == "coarse")
	case "wall":
		since := time.Since(time.Unix(0, value))
		return since >= 0 && since < time.Hour
	case "wait":
		return waitsInFull(time.Duration(value))
	}
	return false
}

func main() {
	value, err := strconv.ParseInt(os.Args[2], 10, 64)
	if err != nil || !holds(os.Args[1], value) {
		fmt.Fprintln(os.Stderr, "# not true:", os.Args[1:])
		os.Exit(1)
	}
}
