package main

import (
	"fmt"
	"net"

	"github.com/berth-dev/berth/internal/pool/expect"
)

const serialPorts = `
{apiVersion: berth.dev/v1alpha1, kind: DeviceRule, metadata: {name: serial}, spec: {path: /dev/ttyUSB*}}
---
{apiVersion: aaq.kubevirt.io/v1alpha1, kind: ApplicationAwareResourceQuota, metadata: {name: serial, namespace: vision}, spec: {hard: {serial.devices.berth.dev/count: "1"}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: modem, namespace: vision}
spec:
  spec:
    devices:
      requests:
      - name: port
        exactly:
          deviceClassName: serial
          selectors: [{cel: {expression: 'device.attributes["berth.dev"].?serial.orValue("") == "PORT1"'}}]
      config: [{opaque: {driver: berth.dev, parameters: {path: /dev/modem, env: {MODEM: /dev/modem}}}}]`

const readerPod = `
apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: vision}
spec:
  terminationGracePeriodSeconds: 1
  resourceClaims: [{name: modem, resourceClaimTemplateName: modem}]
  containers:
  - {name: main, image: $IMAGE, command: [sh, -c, 'ls /dev; exec cat "$MODEM"'], resources: {claims: [{name: modem}]}}`

// The rule also matches the guest's own card, which must not be offered.
const spareCard = `
{apiVersion: berth.dev/v1alpha1, kind: DeviceRule, metadata: {name: cards}, spec: {interface: {name: ens*}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: card, namespace: vision}
spec:
  devices:
    requests: [{name: card, exactly: {deviceClassName: cards}}]
    config: [{opaque: {driver: berth.dev, parameters: {interface: {name: storage, mtu: 1400, addresses: [198.51.100.7/24]}}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: copy, namespace: vision}
spec:
  terminationGracePeriodSeconds: 1
  resourceClaims: [{name: card, resourceClaimName: card}]
  containers:
  - {name: main, image: $IMAGE, command: [sh, -c, "mkdir /web; ip address >/web/index.html; exec httpd -f -h /web"]}`

func (l *lab) devices() {
	g := l.guest(1)
	g.plugSerialPort(1)
	l.berth("install --agent")
	l.apply("a rule, a quota and a claim for serial ports", serialPorts)
	l.asks("the port is offered", "devices", "usb-0403-6001-port1-ttyusb")

	l.apply("a pod that reads the port", fmt.Sprintf(readerPod, "dial"))
	l.reads("dial", 1)
	g.plugSerialPort(2)
	l.asks("a hot-plugged port appears", "devices", "usb-0403-6001-port2-ttyusb")
	l.apply("a second such pod", fmt.Sprintf(readerPod, "redial"))
	l.takesTurn("dial", "redial", "serial.devices.berth.dev/count")
	l.reads("redial", 1)

	l.ip("tuntap add spare mode tap", "address add 198.51.100.1/24 dev spare", "link set spare up")
	g.operate("netdev_add tap,id=spare,ifname=spare,script=no,downscript=no", "device_add e1000,netdev=spare,addr=6,romfile=,mac=02:00:00:00:02:01")
	l.apply("a rule, a claim and a pod for a network card", spareCard)
	l.fetches("the pod had the card at its start, and serves on it", "198.51.100.7", `(?s)storage: .*mtu 1400.*02:00:00:00:02:01`)
	l.sees("the claim has its address", "get resourceclaim -n vision card -o jsonpath={.status.devices}", `"reason":"Attached"`, "198.51.100.7/24")
	l.asks("the guest's own card is not offered", "devices", "pci-0000-00-06-0-net", "!pci-0000-00-03-0")
	l.sees("the pod is deleted", "delete pod -n vision --ignore-not-found copy")
	l.eventually("the guest has the card back", func() error { return g.says("ip -o link show ens6", "mtu 1500", "02:00:00:00:02:01") })
}

func serialLine(port int) string { return fmt.Sprint("127.0.0.1:", 4500+port) }

// plugSerialPort adds an FTDI adapter on USB.
func (g guest) plugSerialPort(port int) {
	host, number, _ := net.SplitHostPort(serialLine(port))
	g.operate(fmt.Sprintf("chardev-add socket,id=line%d,host=%s,port=%s,server=on,wait=off", port, host, number),
		fmt.Sprintf("device_add usb-serial,chardev=line%[1]d,serial=PORT%[1]d,always-plugged=on", port))
}

// reads sends a line to a port until a pod prints it. The pod must have no other port.
func (l *lab) reads(pod string, port int) {
	line := get(net.Dial("tcp", serialLine(port)))
	defer line.Close()
	l.eventually(pod+" reads from the port", func() error {
		get(fmt.Fprintln(line, "a line for", pod))
		said, err := output(l.kubectl("logs -n vision " + pod))
		if err != nil {
			return err
		}
		return expect.Mismatch(said, "^a line for "+pod+"$", "^modem$", "!ttyUSB")
	})
}
