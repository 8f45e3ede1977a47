// Serves Debian's stargz-snapshotter to containerd: serve_stargz SOCKET ROOT SETTINGS-IN-JSON.
// Debian packages the snapshotter as a library, and leaves out its daemon.
package main

import (
	"context"
	"encoding/json"
	"log"
	"net"
	"net/http"
	"os"

	api "github.com/containerd/containerd/api/services/snapshots/v1"
	"github.com/containerd/containerd/contrib/snapshotservice"
	"github.com/containerd/containerd/reference"
	"github.com/containerd/containerd/remotes/docker"
	"github.com/containerd/stargz-snapshotter/fs"
	"github.com/containerd/stargz-snapshotter/fs/config"
	"github.com/containerd/stargz-snapshotter/fs/source"
	"github.com/containerd/stargz-snapshotter/snapshot"
	"google.golang.org/grpc"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func onLoopback(image reference.Spec) ([]docker.RegistryHost, error) {
	client := docker.WithClient(&http.Client{Transport: http.DefaultTransport})
	plain := docker.WithPlainHTTP(docker.MatchLocalhost)
	return docker.ConfigureDefaultRegistries(client, plain)(image.Hostname())
}

// Docker labels a layer as Kubernetes does, and not as the snapshotter's own client does.
func sourcesOf(labels map[string]string) ([]source.Source, error) {
	const given, wanted = "containerd.io/snapshot/cri.", "containerd.io/snapshot/remote/stargz."
	return source.FromDefaultLabels(onLoopback)(map[string]string{
		wanted + "reference": labels[given+"image-ref"],
		wanted + "digest":    labels[given+"layer-digest"],
		wanted + "layers":    labels[given+"image-layers"],
	})
}

func main() {
	var settings config.Config
	must(json.Unmarshal([]byte(os.Args[3]), &settings))
	files, err := fs.NewFilesystem(os.Args[2]+"/files", settings, fs.WithGetSources(sourcesOf))
	must(err)
	snapshotter, err := snapshot.NewSnapshotter(context.Background(), os.Args[2]+"/snapshots", files)
	must(err)
	server := grpc.NewServer()
	api.RegisterSnapshotsServer(server, snapshotservice.FromSnapshotter(snapshotter))
	socket, err := net.Listen("unix", os.Args[1])
	must(err)
	must(server.Serve(socket))
}
