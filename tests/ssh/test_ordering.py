import socket
import threading

from tests.lab.programs import wait_until


def test_an_overtaken_message_does_not_cost_the_jump_connection(connect, monkeypatch):
    ssh = connect(hosts={"jump": {"host": "127.70.0.1"}}, transport="paramiko")
    route = ssh.route(ssh.role("jump"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        late, other = (ssh._pool.open_tcp(route, ssh._caller, "127.0.0.1", port, 60) for _ in "ab")
        with listener.accept()[0], listener.accept()[0] as far:
            decided, overtaken = threading.Event(), threading.Event()
            outlet, send = late.transport, late.transport._send_user_message

            def delayed(message):
                if threading.current_thread() is slow:
                    decided.set()
                    overtaken.wait()
                send(message)

            monkeypatch.setattr(outlet, "_send_user_message", delayed)
            slow = threading.Thread(target=late.shutdown_write)
            slow.start()
            decided.wait()
            late.close()
            wait_until(lambda: outlet._channels.get(late.chanid) is None, "sshd to close it too")
            overtaken.set()
            slow.join()
            other.sendall(b"still here")
            far.settimeout(60)
            assert far.recv(99) == b"still here"
