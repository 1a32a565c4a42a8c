package cctl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	sshprovider "github.com/berth-dev/berth/api/sshprovider/v1alpha1"
)

// clusterName is the only one that cctl looked for.
const clusterName = "cctl-cluster"

func (im *importer) chooseCluster() (*cluster, error) {
	clusters := im.state.Clusters.Items
	switch len(clusters) {
	case 0:
		return nil, errors.New("it has no cluster: none was created, or it was deleted")
	case 1:
		return &clusters[0], nil
	}
	var chosen []int
	for i, c := range clusters {
		if c.Metadata.Name == clusterName {
			chosen = append(chosen, i)
		} else {
			im.drop("Cluster "+c.Metadata.Name, "cctl built only %s", clusterName)
		}
	}
	if len(chosen) != 1 {
		return nil, fmt.Errorf("it has %d clusters, and nothing says which one the machines belong to; keep one in clusterList", len(clusters))
	}
	return &clusters[chosen[0]], nil
}

// carryNetwork writes cctl's defaults out, since Berth's are others.
func (im *importer) carryNetwork(from clusterNetwork) {
	first := func(name string, ranges networkRanges, fallback string) string {
		if len(ranges.CIDRBlocks) == 0 {
			im.check("network."+name, "the state has none, so it is cctl's default, %s", fallback)
			return fallback
		}
		if rest := ranges.CIDRBlocks[1:]; len(rest) > 0 {
			im.drop(name+".cidrBlocks "+strings.Join(rest, ", "), "a pool has one network for %s, which is %s", name, ranges.CIDRBlocks[0])
		}
		return ranges.CIDRBlocks[0]
	}
	im.Pool.Spec.Network = berth.Network{
		Pods:     first("pods", from.Pods, sshprovider.DefaultPodNetwork),
		Services: first("services", from.Services, sshprovider.DefaultServiceNetwork),
		Domain:   cmp.Or(from.ServiceDomain, sshprovider.DefaultServiceDomain),
	}
}

func (im *importer) carryVirtualIP(from *sshprovider.VIPConfiguration) {
	if from == nil || from.IP == "" {
		// Early releases wrote a router id even without an address.
		return
	}
	im.Pool.Spec.VirtualIP = &berth.VirtualIP{Address: from.IP}
	if from.RouterID < 1 || from.RouterID > 255 {
		im.drop(fmt.Sprintf("router id %d", from.RouterID), "keepalived takes 1 to 255, so it is made from the virtual IP; set virtualIP.routerID if another cluster on the segment has that one")
		return
	}
	im.Pool.Spec.VirtualIP.RouterID = int32(from.RouterID)
}

// listed names the first few of some things.
func listed(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func sortedSet(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
