// Whatever is on the line, the UART is idle once in every byte's time. Once the line falls quiet,
// the whole receiver is idle within a byte's time and its patience.
module returns_to_idle (input clk, rst, rx, done);
  localparam BYTE = 40, SETTLED = BYTE + 4, PATIENCE = 1200000;

  wire idle;
  receiver dut (.clk, .rst, .rx, .done, .idle);

  // The script joins these to the receiver's insides.
  wire uart_idle, in_frame;
  wire [3:0] left;
  wire [1:0] timer;
  wire [20:0] silence;
  wire [6:0] remaining = 4 * left + timer - 3;  // cycles until the UART is idle

  reg [5:0] busy = 0;
  reg [21:0] quiet = 0;
  always @(posedge clk) begin
    busy <= uart_idle ? 0 : busy + 1;
    quiet <= !rx ? 0 : quiet + (quiet <= SETTLED + PATIENCE);
  end

  always @* begin
    assert (busy < BYTE);
    if (quiet > SETTLED + PATIENCE) assert (idle);

    // What makes the induction go through.
    if (left != 0) assert (busy + remaining < BYTE);
    if (left != 0 && quiet >= 2) assert (quiet + remaining < BYTE);
    if (in_frame) assert (silence <= PATIENCE);
    if (in_frame && quiet >= SETTLED) assert (silence + SETTLED >= quiet);
  end
endmodule
