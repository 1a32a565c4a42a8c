package containerd

import (
	"maps"
	"slices"
	"strings"
)

// A valueType is named as a message names it.
type valueType string

const (
	text     valueType = "text in quotes"
	number   valueType = "a whole number, without quotes"
	boolean  valueType = "true or false, without quotes"
	textList valueType = "a list of texts in quotes"
	table    valueType = "a table"
)

func (t valueType) fits(value any) bool {
	switch value := value.(type) {
	case string:
		return t == text
	case int64:
		return t == number
	case bool:
		return t == boolean
	case Table:
		return t == table
	case []any:
		return t == textList && !slices.ContainsFunc(value, func(item any) bool { return !text.fits(item) })
	}
	return false
}

// keyTypes lists dotted keys by their type. A * stands for each key of a table.
type keyTypes []struct {
	want valueType
	keys string
}

// These are the keys in common use whose type is the same from containerd 1.7 on.
var (
	serverKeys = keyTypes{
		{table, "plugins grpc ttrpc debug metrics cgroup timeouts proxy_plugins stream_processors"},
		{text, `root state temp grpc.address ttrpc.address debug.address debug.level debug.format metrics.address cgroup.path timeouts.*
			proxy_plugins.*.type proxy_plugins.*.address`},
		{number, "version oom_score grpc.uid grpc.gid grpc.max_recv_message_size grpc.max_send_message_size"},
		{boolean, "metrics.grpc_histogram"},
		{textList, "imports disabled_plugins required_plugins"},
	}
	runtimeKeys = keyTypes{
		{table, "cni containerd containerd.runtimes containerd.runtimes.* containerd.runtimes.*.options"},
		{text, `cni.bin_dir cni.conf_dir containerd.default_runtime_name containerd.runtimes.*.runtime_type containerd.runtimes.*.runtime_path
			containerd.runtimes.*.base_runtime_spec containerd.runtimes.*.snapshotter containerd.runtimes.runc.options.BinaryName
			unset_seccomp_profile drain_exec_sync_io_timeout`},
		{number, "cni.max_conf_num max_container_log_line_size selinux_category_range"},
		{boolean, `enable_cdi enable_selinux disable_apparmor restrict_oom_score_adj enable_unprivileged_ports enable_unprivileged_icmp
			device_ownership_from_security_context containerd.runtimes.*.privileged_without_host_devices containerd.runtimes.runc.options.SystemdCgroup`},
		{textList, "cni.bin_dirs cdi_spec_dirs containerd.runtimes.*.pod_annotations containerd.runtimes.*.container_annotations"},
	}
	imageKeys = keyTypes{
		{table, "registry registry.mirrors registry.configs"},
		{text, "registry.config_path image_pull_progress_timeout"},
		{number, "max_concurrent_downloads"},
	}
	pluginKeys = map[string]keyTypes{
		RuntimePlugin: runtimeKeys,
		ImagesPlugin: slices.Concat(imageKeys, keyTypes{
			{table, "pinned_images"}, {text, "snapshotter pinned_images.*"}, {boolean, "discard_unpacked_layers disable_snapshot_annotations"},
		}),
		CRIPlugin: slices.Concat(runtimeKeys, imageKeys, keyTypes{
			{text, "sandbox_image containerd.snapshotter stream_server_address stream_server_port stream_idle_timeout"},
			{boolean, "disable_tcp_service enable_tls_streaming containerd.discard_unpacked_layers containerd.disable_snapshot_annotations"},
		}),
		NRIPlugin: {{boolean, "disable"}},
	}
)

func (c *checker) checkTypes() {
	for i, layer := range c.Layers {
		c.checkKeyTypes(i, nil, serverKeys, Always)
		for _, plugin := range slices.Sorted(maps.Keys(pluginKeys)) {
			c.checkKeyTypes(i, []string{"plugins", plugin}, pluginKeys[plugin], layer.unlessDropIn(Always))
		}
	}
}

// checkKeyTypes checks the table that the layer of an index has under some keys.
func (c *checker) checkKeyTypes(i int, under []string, types keyTypes, certainty Certainty) {
	settings := TableAt(c.Layers[i].settings, under...)
	if len(settings) == 0 {
		return
	}
	for _, group := range types {
		for pattern := range strings.FieldsSeq(group.keys) {
			for _, keys := range matchKeys(settings, strings.Split(pattern, ".")) {
				if !group.want.fits(ValueAt(settings, keys...)) && !c.isReplaced(i, slices.Concat(under, keys)...) {
					c.report(c.Layers[i], certainty, "%q must be %s", strings.Join(keys, "."), group.want)
				}
			}
		}
	}
}

// matchKeys returns the keys of each value that a table has under a pattern.
func matchKeys(t Table, pattern []string) (matches [][]string) {
	names := pattern[:1]
	if pattern[0] == "*" {
		names = slices.Sorted(maps.Keys(t))
	}
	for _, name := range names {
		switch {
		case t[name] == nil:
		case len(pattern) == 1:
			matches = append(matches, []string{name})
		default:
			for _, rest := range matchKeys(TableAt(t, name), pattern[1:]) {
				matches = append(matches, append([]string{name}, rest...))
			}
		}
	}
	return matches
}
