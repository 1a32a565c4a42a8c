package supply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/packaging/image"
)

// offer says what a bundle gives a pool, which need not be the one for which it was made.
func (i *index) offer(spec *berth.PoolSpec) (Offer, error) {
	flannelVersion := cmp.Or(spec.Versions.Flannel, i.Versions.Flannel)
	needs, err := namedNeeds(spec, flannelVersion, i.imageNames())
	if err != nil {
		return Offer{}, err
	}
	o := newOffer(i.versions())
	o.Bundled, o.FlannelPlugin = true, substitutePlugin(flannelVersion, i.imageNames())
	if !spec.Berth.Skip {
		o.BerthImage = cmp.Or(spec.Berth.Image, i.BerthImage)
	}
	misfits := i.misfits(spec)
	for _, arch := range Architectures {
		held, ok := i.Architectures[arch]
		if !ok {
			o.Lacks[arch] = fmt.Sprintf("the bundle is only for %s; make one with %s in --arch", strings.Join(slices.Sorted(maps.Keys(i.Architectures)), " and "), arch)
			continue
		}
		o.Images[arch] = held.imagesFor(spec, needs)
		for _, n := range needs {
			if o.has(n.Name, arch) != nil && !n.optional(spec) {
				misfits.add("it lacks the image %s", n.Name)
			}
		}
		if tag := held.etcdTag(); spec.Versions.Etcd != "" && spec.Versions.Etcd != tag {
			misfits.add("it has etcd %s, and spec.versions.etcd is %s", tag, spec.Versions.Etcd)
		}
	}
	return o, misfits.under("it does not fit the pool file, so make it again from that file")
}

func (i *index) misfits(spec *berth.PoolSpec) problems {
	var misfits problems
	for _, c := range Components {
		if want, held := c.In(spec.Versions), c.In(i.versions()); want != "" && want != held {
			misfits.add("it has %s %s, and spec.versions.%[1]s is %[3]s", c, held, want)
		}
	}
	want := kubeadmChoiceOf(spec)
	if want.ImageRepository != i.Kubeadm.ImageRepository {
		misfits.add("it has the control plane's images under %s, and the pool needs them under %s", i.Kubeadm.ImageRepository, want.ImageRepository)
	}
	if i.Kubeadm.SkipCoreDNS && !want.SkipCoreDNS {
		misfits.add("it lacks CoreDNS")
	}
	if i.Kubeadm.SkipKubeProxy && !want.SkipKubeProxy {
		misfits.add("it lacks kube-proxy")
	}
	return misfits
}

// imagesFor leaves out what the pool does not run.
func (c contents) imagesFor(spec *berth.PoolSpec, needs []need) []Image {
	var images []Image
	for _, e := range c.Images {
		switch at := slices.IndexFunc(needs, func(n need) bool { return n.Name == e.Name }); {
		case at >= 0:
			images = append(images, needs[at].Image)
		case e.Purpose == forKubeadm && !kubeadmChoiceOf(spec).skips(e.Name),
			e.Purpose == forBerth && !spec.Berth.Skip && spec.Berth.Image == "":
			images = append(images, Image{Name: e.Name, MastersOnly: e.MastersOnly})
		}
	}
	return images
}

func (c contents) etcdTag() string {
	for _, e := range c.Images {
		if base, tag := image.BaseAndTag(e.Name); e.Purpose == forKubeadm && base == "etcd" {
			return tag
		}
	}
	return "of no version"
}
