// At most one neuron drives OM, whatever the board does to the chips' pins.
module one_driver (input power_on, mux_ck, mux_phi2, mux_restart);
  wire [63:0] om;
  neurotile_chips dut (
      .power_on, .mux_ck, .mux_phi2, .mux_restart, .om,
      .chain_ck(1'b0), .chain_op(3'd0), .chain_column(16'd0), .chain_slot(16'd0), .chain_send(8'd0)
  );

  wire [15:0] token_0, token_1, token_2, token_3;  // the script joins these to the chips' insides
  wire [63:0] tokens = {token_3, token_2, token_1, token_0};

  always @* begin
    assert ((om & (om - 64'd1)) == 0);
    if (!mux_phi2) assert (om == 0);
    assert ((tokens & (tokens - 64'd1)) == 0);  // what makes the induction go through
  end
endmodule
