// Package route finds where a remote archive or cluster can reach this host.
package route

import (
	"context"
	"net"

	"github.com/aeron/aeron"
)

// Back returns a channel to a free port, on the address from which this host reaches a UDP channel.
func Back(ctx context.Context, to aeron.ChannelURI) (aeron.ChannelURI, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", to.Get("endpoint")) // this looks the route up, and sends nothing
	if err != nil {
		return aeron.ChannelURI{}, err
	}
	defer conn.Close()
	return AnyPort(conn.LocalAddr().String()), nil
}

// AnyPort returns a channel to a free port on the host of an endpoint.
func AnyPort(endpoint string) aeron.ChannelURI {
	host, _, _ := net.SplitHostPort(endpoint) // a bad endpoint gives a channel that the driver refuses
	return aeron.UDPChannel().WithEndpoint(net.JoinHostPort(host, "0"))
}
