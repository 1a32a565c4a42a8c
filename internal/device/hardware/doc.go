// Package hardware finds the devices that DeviceRules match on a Linux machine, from /dev, sysfs and the
// kernel's network tables. It changes nothing and knows of no cluster.
//
// A Survey offers no device twice, and none that the host itself uses. Unless a rule allows it, it offers no
// disk that it has not read and found empty. A device keeps its name when it is plugged in again and when the
// machine restarts.
package hardware
