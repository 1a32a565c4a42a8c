// Package devicecmd has the commands for DRA devices: devices, convert and the agent's entry point. It also prints
// the part of berth why that is about devices.
package devicecmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/inventory"
)

// NewDevices returns the command devices. Its examples call the program self.
func NewDevices(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "devices",
		Short: "List device classes, pools and devices, and who holds them",
		Example: fmt.Sprintf("  %[1]s devices\n"+
			"  %[1]s devices --class gpu.nvidia.com --node gpu-3 -o yaml\n  %[1]s devices --local -f rules.yaml", self),
		Args:              usage.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var filter inventory.Filter
	cmd.Flags().StringVar(&filter.Class, "class", "", "list only the devices that match this DeviceClass")
	cmd.Flags().StringVar(&filter.Node, "node", "", "list only the devices that belong to this node")
	target, output, local := connect.NewTarget(cmd), display.AddFlags(cmd), newLocal(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if local.wanted || cmd.Flags().Changed("filename") || cmd.Flags().Changed("host-root") {
			return local.show(cmd, output)
		}
		cluster, namespace, err := target.Connect()
		// Devices belong to no namespace, so only one that was named on purpose has to exist.
		if err == nil && cmd.Flags().Changed("namespace") && namespace != "" {
			err = cluster.CheckNamespace(cmd.Context(), namespace)
		}
		if err != nil {
			return err
		}
		return display.View[inventory.Inventory]{
			Read:  func() (inventory.Inventory, error) { return cluster.Devices(cmd.Context(), namespace, filter) },
			Print: printInventory,
		}.Show(cmd, output)
	}
	return cmd
}

func printInventory(w io.Writer, inventory inventory.Inventory) {
	classes := [][]string{{"CLASS", "DEVICES", "HELD", "EXTENDED RESOURCE"}}
	for _, c := range inventory.Classes {
		held := fmt.Sprint(c.Held)
		if slices.Contains(inventory.Withheld, device.Claims.Resource) {
			held = "?"
		}
		classes = append(classes, []string{c.Name, fmt.Sprint(c.Devices), held, cmp.Or(c.ExtendedResource, display.None)})
	}
	pools := [][]string{{"DRIVER", "POOL", "DEVICES", "GENERATION", "STATE"}}
	for _, p := range inventory.Pools {
		state := "complete"
		if !p.Complete {
			state = display.Caution.Render("incomplete, so not used")
		}
		if p.StaleSlices > 0 {
			state += fmt.Sprintf(", stale slices: %d", p.StaleSlices)
		}
		pools = append(pools, []string{p.Driver, p.Name, fmt.Sprint(p.Devices), fmt.Sprint(p.Generation), state})
	}
	devices := deviceTable(w, inventory)
	gap := display.PrintTables(w, display.Table{Rows: classes}, display.Table{Rows: pools, Headings: true}, devices, statusTable(inventory))
	if len(devices.Rows) == 1 {
		fmt.Fprintf(w, "%sNo devices found.\n", gap)
	}
	printWithheld(w, inventory.Withheld, inventory.Role)
}

// deviceTable names each device in full or, if w is too narrow for that, puts the devices under their pools.
func deviceTable(w io.Writer, inventory inventory.Inventory) display.Table {
	rows := [][]string{{"DEVICE", "NODE", "CAPACITY", "HOLDER", "ATTRIBUTES"}}
	byPool := [][]string{{"POOL", "DEVICE", "CAPACITY", "HOLDER", "ATTRIBUTES"}}
	var above attributes
	for i, d := range slices.Concat(inventory.Devices, inventory.Unpublished) {
		described := attributesAfter(w, above, d.Attributes)
		above = d.Attributes
		if i >= len(inventory.Devices) {
			described = display.Caution.Render("no longer published")
		}
		pool := d.Driver + "/" + d.Pool
		cells := []string{quantities(d.Capacity), holdersOf(d, inventory.Withheld), described}
		rows = append(rows, append([]string{pool + "/" + d.Name, cmp.Or(d.Node, "(several)")}, cells...))
		if d.Node != d.Pool {
			pool += " on " + cmp.Or(d.Node, "several nodes")
		}
		byPool = append(byPool, append([]string{pool, d.Name}, cells...))
	}
	if table := (display.Table{Rows: rows}); table.Fits(w) {
		return table
	}
	return display.Table{Rows: byPool, Headings: true, Details: 1}
}

type attributes = map[resourceapi.QualifiedName]string

// attributesAfter spells a device's attributes. A GPU has a dozen, and shares nearly all with its neighbour, so a
// terminal gets only the differences from the device above, where that is much shorter.
func attributesAfter(w io.Writer, above, own attributes) string {
	whole := pairs(own, func(text string) string { return text })
	sameNames := maps.EqualFunc(above, own, func(string, string) bool { return true })
	if display.Width(w) == 0 || !sameNames {
		return whole
	}
	differing := maps.Clone(own)
	maps.DeleteFunc(differing, func(name resourceapi.QualifiedName, value string) bool { return above[name] == value })
	brief := display.AsAbove
	if len(differing) > 0 {
		brief += ", but " + pairs(differing, func(text string) string { return text })
	}
	const worthSaving = 40
	if len(whole)-len(brief) < worthSaving {
		return whole
	}
	return brief
}

// statusTable has what drivers report about the devices that are held.
func statusTable(inventory inventory.Inventory) display.Table {
	rows := [][]string{{"DEVICE", "CLAIM", "CONDITIONS", "NETWORK", "DATA"}}
	for _, d := range slices.Concat(inventory.Devices, inventory.Unpublished) {
		for _, h := range d.Holders {
			if len(h.Conditions) > 0 || h.Network != nil || h.Data != nil {
				rows = append(rows, append([]string{d.Driver + "/" + d.Pool + "/" + d.Name, h.Namespace + "/" + h.Claim}, statusOf(h)...))
			}
		}
	}
	return display.Table{Rows: rows, Headings: true, Details: 3}
}

func holdersOf(d inventory.Entry, withheld []string) string {
	var parts []string
	for _, h := range d.Holders {
		var details []string
		if len(h.Pods) > 0 {
			details = append(details, "pod "+device.Some(h.Pods))
		}
		if len(h.Consumed) > 0 {
			details = append(details, quantities(h.Consumed))
		}
		if h.AdminAccess {
			details = append(details, "admin access")
		}
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s/%s (%s)", h.Namespace, h.Claim, strings.Join(details, "; ")), " ()"))
	}
	if d.Overlapped {
		parts = append(parts, "overlaps one in use")
	}
	for _, taint := range d.Taints {
		parts = append(parts, "tainted "+taint)
	}
	if len(parts) == 0 && slices.Contains(withheld, device.Claims.Resource) {
		return "?"
	}
	return cmp.Or(display.Plain(strings.Join(parts, ", ")), display.None)
}

// statusOf returns the cells for a driver's conditions, network data and other data.
func statusOf(h inventory.Holder) []string {
	var conditions, network []string
	for _, c := range h.Conditions {
		conditions = append(conditions, fmt.Sprintf("%s=%s (%s)", c.Type, c.Status, c.Reason))
	}
	if n := h.Network; n != nil {
		network = append([]string{n.InterfaceName, n.HardwareAddress}, n.IPs...)
	}
	cells := []string{strings.Join(conditions, ", "), strings.Join(network, " "), ""}
	if h.Data != nil {
		cells[2] = device.Brief(string(h.Data.Raw))
	}
	for i, cell := range cells {
		cells[i] = cmp.Or(display.Plain(cell), display.None)
	}
	return cells
}

func pairs[V any](values map[resourceapi.QualifiedName]V, spell func(V) string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, string(name)+"="+spell(values[name]))
	}
	return cmp.Or(display.Plain(strings.Join(parts, ",")), display.None)
}

func quantities(values map[resourceapi.QualifiedName]resource.Quantity) string {
	return pairs(values, func(q resource.Quantity) string { return q.String() })
}

func printWithheld(w io.Writer, withheld []string, role string) {
	if len(withheld) > 0 {
		fmt.Fprintf(w, "\nYou may not list %s across the cluster. To see the rest, ask for the ClusterRole %s.\n",
			strings.Join(withheld, ", "), role)
	}
}
