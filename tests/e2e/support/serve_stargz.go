// Serves Debian's stargz-snapshotter to containerd: serve_stargz SOCKET ROOT SETTINGS-IN-JSON.
// Debian packages the snapshotter as a library, and leaves out its daemon.
package main

import (
	"context"
	"encoding/json"
	"log"
	"net"
	"os"

	api "github.com/containerd/containerd/api/services/snapshots/v1"
	"github.com/containerd/containerd/contrib/snapshotservice"
	"github.com/containerd/stargz-snapshotter/service"
	"google.golang.org/grpc"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var settings service.Config
	must(json.Unmarshal([]byte(os.Args[3]), &settings))
	snapshotter, err := service.NewStargzSnapshotterService(context.Background(), os.Args[2], &settings)
	must(err)
	server := grpc.NewServer()
	api.RegisterSnapshotsServer(server, snapshotservice.FromSnapshotter(snapshotter))
	socket, err := net.Listen("unix", os.Args[1])
	must(err)
	must(server.Serve(socket))
}
