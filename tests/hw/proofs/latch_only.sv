// What the analog half sees changes only on a rising clock with the order LATCH, or at power-on.
module latch_only (input power_on, ck, select, mux_ck, mux_phi2, mux_restart, ori,
                   input [2:0] op, input [7:0] din);
  localparam LATCH = 3'd4;

  wire [215:0] switches;
  wire [35:0] crosspoints;
  wire [5:0] north, south, east, west;
  wire [1:0] filter_on, filter_west;
  wire [7:0] filter_tau;
  wire [4:0] floors;
  neurotile_synapse_chip synapse (.power_on, .ck, .op, .select, .din, .switches);
  neurotile_switch_chip switch_chip (
      .power_on, .ck, .op, .select, .din,
      .crosspoints, .north, .south, .east, .west, .filter_on, .filter_west, .filter_tau
  );
  neurotile_neuron_chip neuron (
      .power_on, .ck, .op, .select, .din, .mux_ck, .mux_phi2, .mux_restart, .ori, .floors
  );

  reg started = 0;
  always @($global_clock) begin
    started <= 1;
    if (started && !power_on && !($rose(ck) && $past(op) == LATCH)) begin
      assert ($stable(switches));
      assert ($stable({crosspoints, north, south, east, west, filter_on, filter_west, filter_tau}));
      assert ($stable(floors));
    end
  end
endmodule
