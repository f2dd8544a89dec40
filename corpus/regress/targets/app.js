function hello(r) {
    r.return(200, JSON.stringify({name: r.args.name, price: 12.5, known: /^[a-z]+$/i.test(r.method)}));
}

async function joined(r) {
    const reply = await r.subrequest('/');
    r.return(reply.status, reply.responseText);
}

function later(r) {
    setTimeout(() => r.return(200, 'done'), 200);
}

function tag(r) {
    r.headersOut['X-Tag'] = 'js';
}

function peer(s) {
    return s.remoteAddress;
}

function relay(s) {
    s.on('upload', (data, flags) => s.send(data, flags));
}

export default {hello, joined, later, tag, peer, relay};
