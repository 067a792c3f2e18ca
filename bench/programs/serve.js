// An HTTP server and 16 clients that keep it busy, in one process: serve.js [SECONDS].
const http = require("http");

const items = Array.from({ length: 50 }, (_, id) => ({ id, name: `item ${id}`, price: id * 1.5 }));
const server = http.createServer((request, response) => {
  const least = Number(new URL(request.url, "http://localhost").searchParams.get("least"));
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify(items.filter((item) => item.price >= least)));
});

server.listen(0, "127.0.0.1", () => {
  const agent = new http.Agent({ keepAlive: true });
  const ask = (_, least) => new Promise((answered) => {
    const target = { agent, host: "127.0.0.1", port: server.address().port };
    http.get({ ...target, path: `/items?least=${least}` }, (response) => {
      response.resume().on("end", answered);
    });
  });
  require("./turns")(() => Promise.all(Array.from({ length: 16 }, ask)));
});
