// Package hardwaretest lays out /sys, /dev and /proc in a folder, as Linux would for simulated hardware.
package hardwaretest
