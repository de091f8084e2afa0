import io.aeron.*;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.concurrent.ThreadLocalRandom;
import org.agrona.concurrent.UnsafeBuffer;

/**
 * Calls a server of package rpc, as docs/services.md describes. The arguments are a stream id, a request, and
 * channels, each of which is aeron:ipc or a UDP channel on this host. It prints the reply of each.
 */
public class Caller {
    static final byte HELLO = 1, ACCEPT = 2, CONFIRM = 4, CLOSE = 5, REQUEST = 16, REPLY = 17, MORE = 18;

    public static void main(String[] args) throws Exception {
        try (Aeron aeron = Aeron.connect()) {
            for (int i = 2; i < args.length; i++) {
                System.out.println(call(aeron, args[i], Integer.parseInt(args[0]), args[1].getBytes(StandardCharsets.UTF_8)));
            }
        }
    }

    static String call(Aeron aeron, String channel, int streamId, byte[] request) throws Exception {
        boolean udp = channel.startsWith("aeron:udp");
        String out = channel + (udp ? "|" : "?") + "term-length=256k";
        String back = udp ? "aeron:udp?endpoint=127.0.0.1:0|" : "aeron:ipc?";
        long token = ThreadLocalRandom.current().nextLong();
        try (Publication hello = aeron.addExclusivePublication(out, streamId);
             Subscription in = aeron.addSubscription(back + "session-id=" + (hello.sessionId() ^ 0x80000000), ~streamId)) {
            while (udp && in.resolvedEndpoint() == null) Thread.sleep(1);
            send(hello, greeting(HELLO, udp ? Integer.parseInt(in.resolvedEndpoint().split(":")[1]) : 0, token));
            Inbox inbox = new Inbox(in);
            if (inbox.take(ACCEPT).getLong(8) != token) throw new IllegalStateException("the wrong token");

            try (Publication calls = aeron.addExclusivePublication(out + "|session-id=" + hello.sessionId(), ~streamId)) {
                send(calls, greeting(CONFIRM, 0, token));
                long id = 1, noDeadline = 0;
                send(calls, message(24 + request.length)
                    .put(REQUEST).put((byte) 0).putShort((short) 0).putInt(request.length).putLong(id).putLong(noDeadline).put(request));

                ByteBuffer first = inbox.take(REPLY), reply = message(first.getInt(4));
                for (reply.put(first.position(16)); reply.hasRemaining(); ) reply.put(inbox.take(MORE).position(16));
                send(calls, message(1).put(CLOSE));
                return "status " + first.get(1) + ": " + new String(reply.array(), StandardCharsets.UTF_8);
            }
        }
    }

    static ByteBuffer message(int length) {
        return ByteBuffer.allocate(length).order(ByteOrder.LITTLE_ENDIAN);
    }

    static ByteBuffer greeting(byte type, int port, long token) {
        byte version = 1, rpc = 1;
        return message(24).put(type).put(version).put(rpc).putShort(4, (short) port).putLong(8, token);
    }

    static void send(Publication to, ByteBuffer message) throws InterruptedException {
        while (to.offer(new UnsafeBuffer(message.array())) < 0) Thread.sleep(1);
    }

    static class Inbox {
        final ArrayDeque<ByteBuffer> messages = new ArrayDeque<>();
        final Subscription subscription;
        final FragmentAssembler assembler = new FragmentAssembler((buffer, offset, length, header) -> {
            ByteBuffer copy = message(length);
            buffer.getBytes(offset, copy.array());
            messages.add(copy);
        });

        Inbox(Subscription subscription) {
            this.subscription = subscription;
        }

        ByteBuffer take(byte type) throws InterruptedException {
            while (messages.isEmpty()) if (subscription.poll(assembler, 16) == 0) Thread.sleep(1);
            if (messages.peek().get(0) != type) throw new IllegalStateException("type " + messages.peek().get(0) + ", not " + type);
            return messages.remove();
        }
    }
}
