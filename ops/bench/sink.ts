// The server of the `http` workload. It reads just enough HTTP to find each body, so that it takes
// little from the cores that it shares. It sends its port, and answers any message with its counts.
import { createServer, type AddressInfo } from "node:net";

const REPLY = Buffer.from('HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 11\r\n\r\n{"ok":true}');

let requests = 0;
const keys = new Set<number>();

const server = createServer({ noDelay: true }, (socket) => {
  let unread = "";
  socket.on("error", () => {}); // Workers end by SIGKILL.
  socket.on("data", (chunk: Buffer) => {
    unread += chunk.toString("latin1");
    for (;;) {
      const blank = unread.indexOf("\r\n\r\n");
      if (blank < 0) return;
      const length = /^content-length: *(\d+)/im.exec(unread.slice(0, blank));
      const end = blank + 4 + Number(length?.[1] ?? 0);
      if (unread.length < end) return;
      const key = /"key": ?"(\d+)"/.exec(unread.slice(blank, end));
      if (key) keys.add(Number(key[1]));
      requests++;
      unread = unread.slice(end);
      socket.write(REPLY);
    }
  });
});

server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }, () => process.send!((server.address() as AddressInfo).port));
process.on("message", () => process.send!({ all: requests, distinct: keys.size }));
process.on("disconnect", () => process.exit());
